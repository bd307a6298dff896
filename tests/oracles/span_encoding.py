"""Enumeration of span sets, as (type, start, stop), and their encoding in each scheme."""

SCHEMES = ("iob1", "iob2", "ioe1", "ioe2", "bioes", "bilou", "bmes")


def enumerate_span_sets(length, types, start=0):
    if start == length:
        yield ()
        return
    yield from enumerate_span_sets(length, types, start + 1)
    for stop in range(start + 1, length + 1):
        for remainder in enumerate_span_sets(length, types, stop):
            yield from (((span_type, start, stop), *remainder) for span_type in types)


def encode_span_set(spans, length, scheme):
    labels = ["O"] * length
    for span_type, start, stop in spans:
        follows = any(other == span_type and end == start for other, _, end in spans)
        precedes = any(other == span_type and first == stop for other, first, _ in spans)
        markers = ["M" if scheme == "bmes" else "I"] * (stop - start)
        if scheme not in ("ioe1", "ioe2") and (scheme != "iob1" or follows):
            markers[0] = "B"
        if scheme not in ("iob1", "iob2") and (scheme != "ioe1" or precedes):
            markers[-1] = "L" if scheme == "bilou" else "E"
        if len(markers) == 1 and scheme in ("bioes", "bilou", "bmes"):
            markers = ["U" if scheme == "bilou" else "S"]
        labels[start:stop] = [f"{marker}-{span_type}" for marker in markers]
    return tuple(labels)
