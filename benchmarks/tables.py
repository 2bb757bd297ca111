"""Markdown tables, as the benchmarks print them and `results.py` puts them into the manual."""


def row(*cells):
    return f"| {' | '.join(map(str, cells))} |"


def header(*titles):
    return f"{row(*titles)}\n{'|---' * len(titles)}|"


def table(titles, rows):
    """It ends with an empty line, which keeps it apart from whatever is printed next."""
    return "\n".join([header(*titles), *(row(*cells) for cells in rows), ""])
