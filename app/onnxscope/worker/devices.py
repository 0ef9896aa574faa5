"""Choosing one of the devices that a plugin provider offers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

DEVICE_OPTION = "ep_device"
"""A provider option of our own: the place of a device in the provider's list, or `cpu`, `gpu` or `npu`."""


def choose_device(devices: Sequence[Any], written: str) -> Any:
    """The `OrtEpDevice` that a value of `DEVICE_OPTION` names, or None."""
    for index, device in enumerate(devices):
        if written.upper() in (str(index), device.device.type.name):
            return device
    return None


def describe_device(device: Any) -> str:
    hardware = device.device
    name = hardware.metadata.get("Description") or hardware.vendor
    return f"{hardware.type.name} {name}".strip()
