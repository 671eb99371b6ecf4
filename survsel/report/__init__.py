"""A result as HTML, Word, tables and figures. One list of sections feeds every format."""
