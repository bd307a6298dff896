"""The state that the stages of the column role resolver share."""

from dataclasses import dataclass
from functools import cached_property

from tagger.formats.schema.input_schema import IdColumns, ReadOptions, TableSample
from tagger.formats.schema.statistics import TableStatistics

type Columns = tuple[int, ...]


@dataclass
class Resolution:
    """The inputs of one resolution, and the roles that are resolved so far."""

    sample: TableSample
    options: ReadOptions
    min_label_columns: int = 1  # 0 for tagging, and 2 for scoring gold against predicted labels
    allowed_column: int | None = None  # the column of allowed labels
    id_columns: IdColumns = IdColumns()
    inputs: Columns | None = None
    labels: Columns | None = None

    @cached_property
    def table(self) -> TableStatistics:
        """The statistics of `sample`."""
        return TableStatistics(self.sample)

    @property
    def reserved_columns(self) -> set[int]:
        """The word and label columns that are already resolved, which cannot be ID columns."""
        return {*(self.labels or ()), *(self.inputs or ())[:1]}

    @property
    def content_columns(self) -> list[int]:
        """All columns except the ID columns and `allowed_column`."""
        excluded = {*self.id_columns.columns, self.allowed_column}
        return [column for column in range(self.sample.width) if column not in excluded]

    @property
    def free_columns(self) -> list[int]:
        """The content columns that have no role yet."""
        assigned = {*(self.inputs or ()), *(self.labels or ())}
        return [column for column in self.content_columns if column not in assigned]
