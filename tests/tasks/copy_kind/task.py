from sqlkit.staging.stage import StagingResult
from sqlkit.tasks.base import Task, TaskSpec


class CopySpec(TaskSpec, frozen=True, kw_only=True):
    source: str


class CopyTask(Task):
    kind = "copy"
    spec_type = CopySpec

    def configure(self):
        super().configure()
        self.source = self.table_named("source", self.spec.source)
        self.columns_of(self.source, self.target.names)

    @property
    def source_names(self):
        return {self.source.name}

    def stage(self, staging, partitions, rebuild):
        staging.begin()
        slice = self.slice_of(partitions)
        new = staging.stage("new", slice.rows(self.target, self.source.name))
        change = staging.prepare_change(self.target, slice, new)
        self.run_checks(staging, partitions, new, new, staging.old_rows(self.target, change))
        return StagingResult(partitions, [change], divisible=bool(self.partition_column))
