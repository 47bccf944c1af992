"""Writing outputs without losing anything: only our own earlier output is replaced, and never an input."""

from nodulekit.outputs.listing import checksums, unchanged_files
from nodulekit.outputs.writing import output_file, output_folder, protecting, replacing_anything

__all__ = ["checksums", "output_file", "output_folder", "protecting", "replacing_anything", "unchanged_files"]
