"""The base of every extractor's options."""

from pathlib import Path

from pydantic import JsonValue

from nodulekit.schema.base import Frozen

FILE_DETAIL = "file detail"
"""Marks an option that describes one user's file, not the features: `Annotated[str, FILE_DETAIL]`."""


class Options(Frozen):
    """An extractor's typed options. Type a file as `Path`: the core resolves it and watches it for changes."""

    def paths(self) -> dict[str, list[Path]]:
        """The files that the options name, by option."""
        values = {name: value if isinstance(value, list | tuple) else [value] for name, value in self}
        found = {name: [item for item in items if isinstance(item, Path)] for name, items in values.items()}
        return {name: paths for name, paths in found.items() if paths}

    def portable(self) -> dict[str, JsonValue]:
        """The options that repeat this extraction on another machine; they go into the scorer's card.

        Paths and file details are left out. Override this to put a file's content in place of its path,
        under an option that takes precedence over the path.
        """
        return self.model_dump(mode="json", exclude=self._file_details() | set(self.paths()), exclude_none=True)

    def files_that_matter(self) -> list[str]:
        """The options whose files must be the same in scoring as in training, and so are fingerprinted in the card.

        A file detail need not be, nor a file whose content `portable` carries.
        """
        return [name for name in self.paths() if name not in self._file_details() and not self._is_carried(name)]

    def _is_carried(self, name: str) -> bool:
        field = type(self).model_fields[name]
        if field.is_required() or type(self).portable is Options.portable:
            return False
        without = self.model_copy(update={name: field.get_default(call_default_factory=True)}).portable()
        return any(without.get(key) != value for key, value in self.portable().items())

    def _file_details(self) -> set[str]:
        return {name for name, field in type(self).model_fields.items() if FILE_DETAIL in field.metadata}
