"""The exports of platforms other than Olink."""
