"""One study's folder of records, as it is on disk."""

from pathlib import Path
from typing import Any

from fusion_heads.files import read_json
from fusion_heads.schema import validated
from fusion_heads.study.records import version_1
from fusion_heads.study.records.captions import Captions, read_link
from fusion_heads.study.records.schema import VERSION, Failure, Record, stored_content
from fusion_heads.study.spec import read_study

PUBLISHED = ".published"  # marks the records that come with a checkout


class RecordFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.records: dict[Path, Record] = {}
        self.failures: dict[Path, Failure] = {}
        self._version_1: list[dict[str, Any]] = []
        for file in sorted([*path.glob("*.seed*.json"), *path.glob("*.seed*.failed")]):
            entry = self._read(file)
            if isinstance(entry, Record):
                self.records[file] = entry
            else:
                self.failures[file] = entry

    @property
    def is_published(self) -> bool:
        return (self.path.parent / PUBLISHED).is_file()

    def seeds(self) -> set[int]:
        return {record.seed for record in self.records.values()} | {failure.seed for failure in self.failures.values()}

    def captions(self) -> Captions:
        """Those of the study's file as it is now or, if that has gone, as `bench` last saw them."""
        link = read_link(self.path)
        if link and (study_file := link.study_file(self.path)):
            return read_study(study_file).captions()
        if link and link.captions:
            return link.captions
        if self._version_1:
            return version_1.captions(self.path, self._version_1)
        name = next(iter((self.records | self.failures).values())).study
        return Captions(name=name, title=name)

    def _read(self, file: Path) -> Record | Failure:
        content = read_json(file, unique_keys=True)
        if isinstance(content, dict) and content.get("version") == 1:
            self._version_1.append(stored_content(file, "record", 1, content))
            return version_1.converted(file, content)
        content = stored_content(file, "record", VERSION, content)
        return validated(Failure, content, file) if "failed" in content else validated(Record, content, file)


def record_folders(records: Path) -> list[RecordFolder]:
    folders = (RecordFolder(path) for path in sorted(records.glob("*/")) if path.is_dir())
    return [folder for folder in folders if folder.records or folder.failures]
