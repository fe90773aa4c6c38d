"""The jobs of the speed table, and how many times as fast as its fastest peer each should be."""

from enum import Enum


class Job(Enum):
    RESTORE_COPY = "Restore a day by Copy or Relabel", 20, 50
    RESTORE_REWRITE = "Restore by Rewrite", 2, 3
    RESTORE_SCRIPT = "A spark-sql script that restores a day", 100, 500
    MIGRATE_HISTORY = "Migrate 1,000 snapshots", 20, 50
    MIGRATE_LOCAL = "Migrate large files, locally", 0.8, 1
    MIGRATE_S3 = "Migrate to S3", 1, 1.5
    LOAD_CSV = "Load CSV", 2, 3
    GROUP = "Group", 2, 3
    VERIFY = "Verify", 2, 3
    EXPORT = "Export", 2, 3
    COMPACT = "Compact, against DuckDB", 2, 4
    COMPACT_SPARK = "Compact, against Spark", 10, 20
    PLAN = "Plan over a million files", 5, 20
    EXPIRE = "Expire", 20, 50
    ORPHANS = "Find orphans", 20, 50
    SMALL_COUNT = "Count a small table", 40, 60

    def __init__(self, title: str, target: float, stretch: float) -> None:
        self.title = title
        self.target = target
        self.stretch = stretch
