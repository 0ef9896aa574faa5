"""Each released flag is still accepted, with as many values as it took and with each of its choices."""

import pytest

from tests.released import scenarios


def each(flag, choices):
    return " ".join(f"{flag} {choice}" for choice in choices.split())


SETUP = f"""--runtime 1.22.0 --provider cuda --provider-option device_id=0 --custom-ops ops.so
    {each("--opt-level", "none basic extended all ALL")} --disable-optimizer A B --threads 0 --threads 1024
    --no-arena --no-memory-pattern --from-bytes --profile --cpu Haswell"""
INPUTS = f"""--input a=1 b=2 --inputs all.npz --dim n=0 m=2 --seed 5 {each("--decimal", "point comma")}
    {each("--header", "yes no")} {each("--image-size", "8x4 8")} {each("--image-fit", "stretch crop pad")}
    {each("--image-layout", "nchw nhwc NCHW")} {each("--image-channels", "rgb bgr RGB")}
    {each("--image-normalize", "unit signed imagenet bytes")} --sample-rate 16000 --keep-channels --trim-audio"""
LIMITS = "--timeout 1.5 --memory-limit 2G --memory-limit 512M"
REPORT = "--report r.zip --include-model --include-minimal --include-inputs"
TRIAL = f"{SETUP} {INPUTS} {LIMITS}"
COMMANDS = [
    "inspect m.onnx --check --json",
    f"run m.onnx --load-only --repeat 1 --save-outputs o.npz --tensor t --output y {TRIAL} {REPORT} --json",
    f"""compare m.onnx --setup provider=cpu --runtime 1.22.0 --custom-ops ops.so --repeat 2 --rtol 0.1 --atol 0
        --profile --no-divergence --export c.md --reports reports {INPUTS} {LIMITS} --json""",
    f"""diagnose m.onnx --try-runtime 1.22.0 1.24.4 --out found --find-release --budget 60
        {each("--language", "python c c# rust javascript elixir julia Rust")} {TRIAL} {REPORT} --json""",
    "explain crash.log --model m.onnx --out rewrites --json",
    f"replay r.zip --model m.onnx --install {TRIAL} --json",
    "machines r.zip crash.log --json",
    f"graph m.onnx --out g.svg --open-all --fold-shapes --optimized {SETUP} {LIMITS} --json",
    f"cut m.onnx --node a b --out part.onnx {TRIAL} --json",
    "providers --runtime 1.22.0 --json",
    "runtimes --json",
    "runtimes list",
    "runtimes add 1.22.0 --plugin onnxruntime-ep-webgpu",
    "runtimes remove 1.22.0",
    f"history 1 {REPORT} --json",
    "desktop add --json",
    "desktop remove",
    f"a.onnx b.onnx {each('--page', 'overview graph run compare diagnose')} --screenshot w.png --no-load",
]


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command.split()[0])
def test_every_released_flag_is_accepted(command, tmp_path):
    # An unknown flag is reported last, so the whole line is parsed and nothing is run.
    done = scenarios.run(f"{command} --never-a-flag", tmp_path)
    assert done.stderr.endswith("unrecognized arguments: --never-a-flag\n")
    assert done.returncode == 2


def test_the_version(tmp_path):
    done = scenarios.run("--version", tmp_path)
    assert (done.returncode, done.stdout.split()[0]) == (0, "onnxscope")


def test_the_setup_key_cpu(tmp_path):
    """The scenario "compare setups" has the other keys. This one is refused for its value, so no qemu is started."""
    scenarios.prepare(tmp_path)
    refusals = [
        scenarios.run(command, tmp_path)
        for command in ("run healthy.onnx --cpu Haswel", "compare healthy.onnx --setup cpu=Haswel")
    ]
    assert [done.returncode for done in refusals] == [2, 2]
    assert refusals[0].stderr == refusals[1].stderr
