from onnxscope.process.utf16_log import Utf16LogDecoder

# The first character's code holds the byte of a newline.
WIDE = "2026 [W] Removing initializer '上é😀'.\n"
STREAM = "narrow é\n".encode() + WIDE.encode("utf-16-le") * 2 + b"last words"


def test_wide_lines_become_utf_8_wherever_the_stream_is_cut():
    for cut in range(len(STREAM)):
        narrower = Utf16LogDecoder()
        text = narrower.feed(STREAM[:cut]) + narrower.feed(STREAM[cut:])
        assert text.decode().replace("\0", "") == f"narrow é\n{WIDE}{WIDE}last words"


def test_a_stray_byte_spoils_only_its_line():
    wide = WIDE.encode("utf-16-le")
    assert Utf16LogDecoder().feed(wide[:10] + b"!" + wide[10:] + wide).decode().endswith(f"\n{WIDE}")
