"""The choices that users have in how data is read. Imports nothing, for the sake of --help."""

FORMATS = ("csv", "json", "ndjson", "npy", "npz", "arrow", "parquet")
DELIMITERS = {"tab": "\t", "semicolon": ";", "pipe": "|", "comma": ",", "space": " "}
CSV_OPTIONS = {
    "header": (("present", "absent"), "whether a CSV table starts with column names"),
    "decimal": (("point", "comma"), "the decimal mark in a CSV table"),
    "delimiter": (tuple(DELIMITERS), "what separates the fields of a CSV table"),
}
