"""Recorded problems and their file format: a NumPy archive of plain arrays, with no pickle."""

import hashlib
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from rulegen.backends.mps import write_mps
from rulegen.backends.spec import ROLES, Role
from rulegen.bench.cases import Case, History, IntegerCase, MasterCase, SearchCase
from rulegen.bench.source_case import SourceCase
from rulegen.common.atomic_write import FilePath, open_atomic
from rulegen.errors import InputError
from rulegen.pricing.mip import Form

FORMAT_VERSION = 2
_READABLE_VERSIONS = (1, FORMAT_VERSION)  # format 2 only adds fields that have defaults
_DIGEST_LENGTH = 16  # hexadecimal digits


@dataclass(frozen=True, eq=False)
class Corpus:
    """The problems that one fit, or one call of `solve_by_columns`, passed to each backend role.

    Attributes
    ----------
    searches, masters, integers
        The cases for pricers, masters and finalizers.
    history
        The fit's objective and lower bound by iteration.
    sources
        The cases for column sources, from `record_solve`.
    """

    searches: tuple[SearchCase, ...] = ()
    masters: tuple[MasterCase, ...] = ()
    integers: tuple[IntegerCase, ...] = ()
    history: History = ()
    sources: tuple[SourceCase, ...] = ()

    def get_cases(self, role: Role) -> Sequence[Case]:
        """Return the cases of one backend role.

        Parameters
        ----------
        role
            ``"pricer"``, ``"master"`` or ``"finalizer"``.
        """
        by_role: dict[Role, Sequence[Case]]
        by_role = {"pricer": self.searches, "master": self.masters, "finalizer": self.integers}
        return by_role[role]

    def save(self, path: FilePath) -> None:
        """Write the corpus to a file that `load` reads.

        Parameters
        ----------
        path
            The output file. An existing file is replaced atomically.
        """
        with open_atomic(path) as stream:
            np.savez_compressed(stream, **self._encode_arrays())

    def write_mps(self, output_directory: FilePath, form: Form = "compact") -> list[Path]:
        """Write each case as an MPS file, named for its role and index.

        Parameters
        ----------
        output_directory
            Created if it does not exist.
        form
            The MIP formulation of pricing problems: ``"compact"`` or ``"paper"``.

        Returns
        -------
        list of Path
            The files written.
        """
        Path(output_directory).mkdir(parents=True, exist_ok=True)
        paths = []
        for role in ROLES:
            for index, case in enumerate(self.get_cases(role)):
                paths.append(Path(output_directory, f"{role}-{index}.mps"))
                write_mps(case.instance, paths[-1], form)
        return paths

    def compute_digest(self) -> str:
        """Return a short content hash, which identifies the corpus in saved results."""
        hasher = hashlib.sha256()
        for array in self._encode_arrays().values():
            hasher.update(array.tobytes())
        return hasher.hexdigest()[:_DIGEST_LENGTH]

    @staticmethod
    def load(path: FilePath) -> Corpus:
        """Read a corpus that `save` wrote.

        Parameters
        ----------
        path
            The corpus file.

        Raises
        ------
        InputError
            If the file is corrupt or has an unknown format version.
        """
        try:
            with open(path, "rb") as stream, np.lib.npyio.NpzFile(stream) as archive:  # noqa: PTH123
                arrays = dict(archive)
            if (version := int(arrays["version"])) in _READABLE_VERSIONS:
                manifest = arrays["manifest"].tobytes()
                return msgspec.msgpack.decode(
                    manifest, type=Corpus, dec_hook=lambda _, name: arrays[name]
                )
        except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            raise InputError(f"{path} is corrupt or is not a rulegen corpus: {error}") from None
        raise InputError(f"{path} has corpus format {version}, expected 1 to {FORMAT_VERSION}")

    def _encode_arrays(self) -> dict[str, Any]:
        """Return the archive's arrays by name. An array shared by several cases is stored once."""
        entries_by_id: dict[int, tuple[str, Any]] = {}

        def encode_value(value: Any) -> Any:
            if isinstance(value, np.generic):
                return value.item()
            return entries_by_id.setdefault(id(value), (f"array{len(entries_by_id)}", value))[0]

        manifest = np.frombuffer(msgspec.msgpack.encode(self, enc_hook=encode_value), np.uint8)
        return {
            "version": np.array(FORMAT_VERSION),
            "manifest": manifest,
            **dict(entries_by_id.values()),
        }
