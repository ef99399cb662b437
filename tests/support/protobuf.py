"""Writes protobuf's wire format, for synthetic input."""


def encode_varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + encode_varint(value >> 7)


def encode_message(*fields: tuple[int, int | str | bytes]) -> bytes:
    """Each field is (number, value). A field number may be repeated."""
    encoded = b""
    for number, value in fields:
        if isinstance(value, int):
            encoded += encode_varint(number << 3) + encode_varint(value)
        else:
            content = value.encode() if isinstance(value, str) else value
            encoded += encode_varint(number << 3 | 2) + encode_varint(len(content)) + content
    return encoded
