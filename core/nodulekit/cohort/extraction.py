"""Runs extractors over files: in parallel, through the cache, and past any one bad sample."""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from contextlib import suppress
from contextvars import ContextVar
from functools import partial, wraps
from pathlib import Path
from typing import Any, NamedTuple, ParamSpec, TypeVar

from nodulekit import __version__
from nodulekit.cohort import cache
from nodulekit.cohort.fingerprints import fingerprint
from nodulekit.errors import InputError, NodulekitError, validating
from nodulekit.features.further_columns import is_saved_table
from nodulekit.features.merging import merge_features
from nodulekit.features.packing import pack, unpack
from nodulekit.features.saved_reading import read_saved
from nodulekit.files import clear_partial_folders
from nodulekit.parallel import ALL_CORES, run_tasks
from nodulekit.parallel.cluster import cluster_workers
from nodulekit.registry import resolve
from nodulekit.schema.features import Feature, Features
from nodulekit.schema.options import Options
from nodulekit.schema.specs import Modality
from nodulekit.schema.wanted import reading_for
from nodulekit.tables import Table, is_table, read_table

Arguments = ParamSpec("Arguments")
Read = TypeVar("Read")

_FILES_WORTH_WORKERS = 64
_BYTES_WORTH_WORKERS = 1 << 28
_reads: ContextVar[dict[Hashable, Any] | None] = ContextVar("reads", default=None)


def read_once(read: Callable[Arguments, Read]) -> Callable[Arguments, Read]:
    """Share a function's result among the modalities that name the same files. Its arguments must be hashable."""

    @wraps(read)
    def shared(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Read:
        reads = _reads.get()
        if reads is None:
            return read(*args, **kwargs)
        key = (read, args, tuple(kwargs.items()))
        if key not in reads:
            reads[key] = read(*args, **kwargs)
        result: Read = reads[key]
        return result

    return shared


class Job(NamedTuple):
    """One call of an extractor."""

    spec: Modality
    files: tuple[Path, ...]
    settings: Mapping[str, Any]
    root: Path = Path()
    """Where relative paths in the settings start."""
    rename: Mapping[str, str] | None = None
    """New names for a ready-made table's columns."""
    wanted: tuple[Feature, ...] | None = None
    """The columns of the scorer that it reads for."""

    @property
    def reads_table(self) -> bool:
        is_ready_made = not self.spec.extracts_tables and all(map(is_table, self.files))
        return self.spec.extractor is None or is_ready_made

    def options(self) -> Options:
        with validating(f"the options of {self.spec.name}"):
            options: Options = resolve(self.spec.options).model_validate(self.settings)
        located: dict[str, Any] = {}
        for name in options.paths():
            value = getattr(options, name)
            paths = value if isinstance(value, list | tuple) else [value]
            found = [self.root / path.expanduser() if isinstance(path, Path) else path for path in paths]
            located[name] = type(value)(found) if paths is value else found[0]
        return options.model_copy(update=located)

    def read(self, table: Table) -> Features:
        """A ready-made table, through the plugin's reader. The plain reader needs none of its options."""
        is_plain = self.spec.table_reader == Modality.model_fields["table_reader"].default
        options = None if is_plain and self.spec.extractor else self.options()
        reader = resolve(self.spec.table_reader)
        with reading_for(self.wanted):
            return read_saved(table.rename(self.rename or {}), lambda own: reader(own, options), self.spec.name)

    def run(self) -> Features:
        if absent := [path for path in self.files if not path.exists()]:
            raise InputError(f"{absent[0]}: no such file or folder")
        if self.reads_table or self.spec.extractor is None or self._has_ready_made_tables():
            return merge_features([self.read(read_table(path)) for path in self.files])
        with reading_for(self.wanted):
            features: Features = resolve(self.spec.extractor)(self.files, self.options())
        return features

    def _has_ready_made_tables(self) -> bool:
        """Our own output, or a table with columns that a user has renamed, is no vendor's export."""
        if all(map(is_saved_table, self.files)):
            return True
        with suppress(InputError):
            tables = (read_table(path) for path in self.files if is_table(path))
            return any(table.find(*self.rename) for table in tables) if self.rename else False
        return False

    def fingerprints(self, apart: Collection[str] = ()) -> dict[str, str]:
        """The SHA-256 of the files that each option names, but for those `apart` and those that need none."""
        options = self.options()
        names = [name for name in options.files_that_matter() if name not in apart]
        return {name: fingerprint(options.paths()[name]) for name in names}

    def cache_key(self) -> str:
        options = self.options()
        settings = [__version__, self.spec.name, self.spec.version, options.model_dump_json(), repr(self.wanted)]
        return cache.cache_key(settings, [*self.files, *(p for paths in options.paths().values() for p in paths)])


def jobs_for(spec: Modality, files: Sequence[Path], settings: Mapping[str, Any], root: Path = Path()) -> list[Job]:
    groups = [tuple(files)] if spec.joins_files else [(file,) for file in files]
    return [Job(spec, group, settings, root) for group in groups]


def run_jobs(jobs: Sequence[Job], workers: int | None, cache_folder: Path | None = None) -> list[Features | InputError]:
    """Each job's features, or why it failed. Jobs on the same files run together, for `read_once`."""
    if cluster_workers():  # its workers have working folders of their own
        jobs = [job._replace(files=tuple(map(Path.absolute, job.files)), root=job.root.absolute()) for job in jobs]
        workers, cache_folder = ALL_CORES, cache_folder and cache_folder.absolute()
    if cache_folder:
        clear_partial_folders(cache_folder)
    groups: dict[tuple[Path, ...], list[int]] = {}
    for index, job in enumerate(jobs):
        groups.setdefault(job.files, []).append(index)
    if workers is None:
        raw = {path for job in jobs if not job.reads_table for path in job.files if path.exists()}
        is_large = len(raw) >= _FILES_WORTH_WORKERS or sum(p.stat().st_size for p in raw) >= _BYTES_WORTH_WORKERS
        workers = ALL_CORES if is_large else 1
    tasks = [[jobs[index] for index in group] for group in groups.values()]
    work = partial(_run_together, cache_folder=cache_folder, packed=workers != 1)
    outcomes = {
        index: unpack(outcome) if isinstance(outcome, bytes) else outcome
        for group, done in zip(groups.values(), run_tasks(work, tasks, workers, "Extracting"), strict=True)
        for index, outcome in zip(group, done, strict=True)
    }
    return [outcomes[index] for index in range(len(jobs))]


def _run_together(jobs: list[Job], cache_folder: Path | None, packed: bool) -> list[Features | bytes | InputError]:
    token = _reads.set({})
    try:
        return [_attempt(job, cache_folder, packed) for job in jobs]
    finally:
        _reads.reset(token)


def _attempt(job: Job, cache_folder: Path | None, packed: bool) -> Features | bytes | InputError:
    try:
        entry = cache_folder / job.cache_key() if cache_folder and not job.reads_table else None
        if entry and (cached := cache.load(entry)):
            return cached
        features = job.run()
    except NodulekitError as error:
        name = job.files[0].name
        return InputError(
            *(why if name in why or len(job.files) > 1 else f"{job.files[0]}: {why}" for why in error.problems)
        )
    except Exception as error:  # a plugin's fault with one file must not cost the rest of the cohort
        return InputError(f"{job.files[0]}: the {job.spec.name} plugin failed: {type(error).__name__}: {error}")
    if entry is None:
        return pack(features) if packed else features
    content = pack(features)
    cache.store(entry, content)
    return content
