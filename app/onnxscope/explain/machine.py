"""What a log tells of the machine that wrote it."""

import re
from collections.abc import Iterable

from onnxscope.base.records import Record

_ARCHITECTURES = {
    "arm64": r"arm-?64(?:e|[-_]v8a)?|aarch64|armv8(?:-?a)?",
    "arm": r"arm(?:32|hf|el|eabi(?:[-_]v7a)?|v[67]\w?|v8l)?",
    "x86_64": r"x86[-_]64|amd64|x64",
    "x86": r"x86|i[36]86|ia32",
}
_FAMILIES = {
    "Android": "android",
    "iOS": r"\bios|iphone|ipad",
    "macOS": "mac ?os|darwin",
    "Windows": "windows",
    "Linux": "linux|ubuntu|debian|fedora|centos|red hat|suse|alpine",
}
_ANY = f"((?i:{'|'.join(_ARCHITECTURES.values())}))"


def _rules(*rules: tuple[str, str]) -> list[tuple[re.Pattern[str], str]]:
    """Each is a pattern and what its match expands to, the most trusted first."""
    return [(re.compile(pattern, re.MULTILINE), template) for pattern, template in rules]


_ARCHITECTURE = _rules(
    (rf"ABI: '?{_ANY}\b", r"\1"),
    (rf"^Code Type:\s++{_ANY}\b", r"\1"),
    (rf"(?:linux|bsd|windows)-{_ANY}\b", r"\1"),
    (rf"(?:/lib/|/oat/|split_config\.){_ANY}(?:/|\.apk|-linux)", r"\1"),
    (r"\br0 ++[0-9a-f]{8} ++r1 ", "arm"),
    (r"\bx0 ++[0-9a-f]{16} ++x1 |ARM Thread State \(64", "arm64"),
    (r"\b(?:rax ++[0-9a-f]{16} |RAX=0x)|X86 Thread State \(64|code=EXC_I386_", "x86_64"),
    (r"\beax ++[0-9a-f]{8} ", "x86"),
    # A 32-bit tombstone has short addresses. Only Arm traps a misaligned read, or returns to odd (Thumb) addresses.
    (r"BUS_ADRALN[\s\S]{0,2000}?#00 pc [0-9a-f]{8} |(?:#0[1-3] pc [0-9a-f]{7}[13579bdf] .*+\n?){3}", "arm"),
    (rf"\b{_ANY}-(?:linux-gnu|unknown-linux|pc-(?:windows|linux)|apple-(?:darwin|ios)|linux-android|w64-mingw)", r"\1"),
    (rf"(?:\b(?:win|osx|linux|manylinux\w{{0,8}})[-_]|/(?:linux|darwin|win32)/|\\win32\\){_ANY}\b", r"\1"),
    (rf"\b{_ANY} GNU/Linux", r"\1"),
    (r"\.cp\d++-win_(amd64|arm64)\.pyd", r"\1"),
    (rf"^(?:Current executable set to .{{1,300}} \(|(?i:arch(?:itecture)?|cpu abi):\s++){_ANY}\b", r"\1"),
)
_SYSTEM = _rules(
    (r"Build fingerprint: '[^:'\n]{1,120}:(\d[\d.]{0,8})/", r"Android \1"),
    (r"^OS Version:\s++([A-Za-z][^(\n]{1,40})", r"\1"),
    (r'"os_version" ?: ?"([A-Za-z][^("\n]{1,40})', r"\1"),
    (r"^Host: .{1,200}G, ++([^,\n(]{3,60})", r"\1"),
    (
        r"^# Platform: (?i:android)|/data/app/|/apex/com\.android|/system/lib|\(Missing BuildId"
        r"|Fatal signal \d++ \(SIG|dlopen failed: (?:library \"|cannot locate)",
        "Android",
    ),
    (r"#00 ++pc ", "Android"),
    (r"/private/var/containers/Bundle/|^# Platform: (?:ios|apple)|UIKitCore", "iOS"),
    (
        r"\bbsd-(?:amd64|aarch64)|-apple-darwin|-darwin\.so|\.dylib\b|/opt/homebrew/|/private/preboot/"
        r"|(?<![\w:])/Users/\w",
        "macOS",
    ),
    (
        r"\b[A-Z]:\\\w|windows-(?:amd64|x86|aarch64)|Windows fatal exception|\b(?i:ntdll|kernelbase"
        r"|onnxruntime\.dll)\b|\\win32\\|\bDLL load failed|0x8007007E",
        "Windows",
    ),
    (
        r"GNU/Linux|-linux-(?:gnu|musl)|linux-(?:amd64|aarch64|arm|x64)|\.so\.\d|\(LWP \d|systemd\["
        r"|segfault at |(?<!\w)/home/\w",
        "Linux",
    ),
)
_DEVICE = _rules(
    (r"^(?:Hardware Model|Device [Mm]odel|Device|Model):[ \t]++((?!.*\.onnx)[^\n,/]{2,40}(?:,\d++)?)$", r"\1"),
    (r"Build fingerprint: '([^/'\n]{1,40})/([^/'\n]{1,40})/", r"\1 \2"),
    (r"^OS Version:\s++Android [\d.]++ \(([A-Z]{2,4}\d?-\w{2,8}) ", r"\1"),
)
_CPU = _rules(
    (r"^(?:model name|Model name|Hardware|Chipsets?|SoC)\s*+: ++([^\n]{3,80})", r"\1"),
    (r"^Host: ([^,\n]{3,80}), \d++ cores", r"\1"),
    (r"\[ro\.soc\.model\]: \[([^\]\n]{2,40})\]", r"\1"),
    (r"\b(SM[4678]\d{3})\b", r"\1"),
)
_FEATURES = re.compile(r"^(?:CPU: ?total \d[^\n]{0,2000}|(?:flags|Flags|Features)\s*+:[^\n]{1,2000})", re.MULTILINE)
# Those that choose ONNX Runtime's kernels, under the names of Linux and of the JVM.
_TELLING_FEATURE = re.compile(
    r"\b(?:sse4[._][12]|avx(?:2|512\w*|_vnni)?|fma|f16c|amx\w*|neon|asimd(?:dp|hp)?|i8mm|bf16|sve2?|sme2?)\b"
)
_VERSION = r"(1\.\d{1,2}\.\d{1,2})(?!\.?\d)"
_RUNTIME_VERSION = _rules(
    (rf"libonnxruntime\.(?:so\.)?{_VERSION}", r"\1"),
    (
        rf"(?i:onnx ?runtime|\bORT)(?:[-_](?:gpu|android|node|mobile|directml|openvino|react-native|c|objc))?"
        rf"(?i: version(?: or commit id)?| build)?(?:[-:@/=]=?| is)?\s{{0,3}}[v'\"]?{_VERSION}",
        r"\1",
    ),
    (rf"onnxruntime-(?:linux|win|osx)-[\w-]{{3,20}}-{_VERSION}", r"\1"),
    (rf"(?i:microsoft\.ml\.onnxruntime(?:\.\w{{1,12}})?)[/\\]{_VERSION}", r"\1"),
    (rf"git-branch=rel-{_VERSION}|Current ORT Version is: {_VERSION}", r"\1\2"),
)


class MachineFacts(Record):
    """The system, hardware and ONNX Runtime version that a log names."""

    architecture: str | None = None
    os: str = ""
    device: str = ""
    cpu: str = ""
    features: tuple[str, ...] = ()
    runtime_version: str = ""


def machine_in(near: str, whole: str) -> MachineFacts:
    """`near` is the text around the crash. It is believed before the `whole` log."""

    def fact(rules: Iterable[tuple[re.Pattern[str], str]]) -> str:
        return _first(rules, near) or (_first(rules, whole) if len(whole) > len(near) else "")

    listed = _FEATURES.search(whole)
    features = tuple(dict.fromkeys(_TELLING_FEATURE.findall(listed[0].replace("sse4.", "sse4_")))) if listed else ()
    system = fact(_SYSTEM)
    # A phone runs processes of two architectures, so another's lines prove nothing.
    architecture = architecture_named(_first(_ARCHITECTURE, near) if "Android" in system else fact(_ARCHITECTURE))
    return MachineFacts(architecture, system, fact(_DEVICE), fact(_CPU), features, fact(_RUNTIME_VERSION))


def family_in(text: str) -> str:
    return family_of(_first(_SYSTEM, text))


def family_of(system: str) -> str:
    """Android, iOS, macOS, Windows or Linux for the name of a system or a distribution, or nothing."""
    return next((family for family, names in _FAMILIES.items() if re.search(names, system, re.IGNORECASE)), "")


def architecture_named(name: str) -> str | None:
    return next((ours for ours, theirs in _ARCHITECTURES.items() if re.fullmatch(theirs, name, re.IGNORECASE)), None)


def _first(rules: Iterable[tuple[re.Pattern[str], str]], text: str) -> str:
    for pattern, template in rules:
        if found := pattern.search(text):
            return found.expand(template).strip()
    return ""
