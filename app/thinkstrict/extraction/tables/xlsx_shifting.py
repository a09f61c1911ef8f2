"""Shifts all that a workbook ties to a sheet's cells. openpyxl's own `insert_rows` moves the cells alone."""

import contextlib
from typing import Any

from openpyxl.formatting.formatting import ConditionalFormattingList
from openpyxl.formula.translate import Translator
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.formula import ArrayFormula
from openpyxl.worksheet.merge import MergedCellRange

from thinkstrict.extraction.tables.book import UnsafeError
from thinkstrict.extraction.tables.shifting import MOST_COLUMNS, MOST_ROWS, DeletedError, Shift, shifted


def shift_sheet(sheet: Any, rows: Shift, columns: Shift) -> None:
    if columns and sheet.tables:
        raise UnsafeError(f"sheet {sheet.title} is formatted as a table, and its columns change; convert it to a range")
    for other in sheet.parent.worksheets:
        _Mover(sheet, rows, columns, other).move_references()
    mover = _Mover(sheet, rows, columns, sheet)
    for name in sheet.parent.defined_names.values():
        name.attr_text = mover.formula(name.attr_text, f"the name {name.name}")
    mover.move_cells()
    mover.move_ranges()


class _Mover:
    def __init__(self, moved: Any, rows: Shift, columns: Shift, sheet: Any) -> None:
        """Works on what `sheet` has, when the cells of `moved` shift."""
        self._title, self._is_local = moved.title, sheet is moved
        self._rows, self._columns, self._sheet = rows, columns, sheet

    def formula(self, text: Any, what: str, row: int = 0) -> Any:
        try:
            return text and shifted(text, self._title, self._rows, self._columns, is_local=self._is_local, row=row)
        except DeletedError:
            cause = f"refers to a row or column of {self._title} that is no longer in the answers"
            raise UnsafeError(f"{what} {cause}; change or clear it") from None

    def area(self, text: Any) -> str:
        """Several ranges, without those that are deleted."""
        kept = []
        for each in str(text or "").split():
            with contextlib.suppress(DeletedError):
                kept.append(shifted(each, self._title, self._rows, self._columns, is_local=True))
        return " ".join(kept)

    def move_references(self) -> None:
        sheet, where = self._sheet, f"sheet {self._sheet.title},"
        for (row, column), cell in sheet._cells.items():
            if self._is_local and (self._rows.deletes(row) or self._columns.deletes(column)):
                continue
            if cell.data_type == "f":
                what = f"{where} cell {cell.coordinate}"
                if isinstance(cell.value, str):
                    cell.value = self.formula(cell.value, what, row)
                elif isinstance(cell.value, ArrayFormula):
                    cell.value.text = self.formula(cell.value.text, what, row)
                    cell.value.ref = self.formula(cell.value.ref, what, row)
                else:
                    raise UnsafeError(f"{what} is a data table, which can't follow its rows; clear it")
            if cell.hyperlink and not cell.hyperlink.target:
                cell.hyperlink.location = self.formula(
                    cell.hyperlink.location, f"{where} the link in {cell.coordinate}"
                )
        for name in sheet.defined_names.values():
            name.attr_text = self.formula(name.attr_text, f"the name {name.name}")
        for rule in sheet.data_validations.dataValidation:
            what = f"{where} the validation of {rule.sqref}"
            rule.formula1, rule.formula2 = self.formula(rule.formula1, what), self.formula(rule.formula2, what)
        formats, sheet.conditional_formatting = sheet.conditional_formatting, ConditionalFormattingList()
        for each in formats:
            area = self.area(each.sqref) if self._is_local else str(each.sqref)
            for rule in each.rules if area else ():
                rule.formula = [self._anchored(text, each.sqref, area) for text in rule.formula]
                sheet.conditional_formatting.add(area, rule)

    def _anchored(self, formula: str, old: Any, new: str) -> str:
        """A rule's formula is written for its area's first cell, which is another one if the area grew at the top."""
        what = f"sheet {self._sheet.title}, the conditional format of {old}"
        moved = self.formula(formula, what)
        if not self._is_local:
            return str(moved)
        top = min(each.min_row for each in old.ranges)
        now = min(each.min_row for each in type(old)(new).ranges)
        return str(Translator(f"={moved}", f"A{self._rows(top)}").translate_formula(f"A{now}")[1:])

    def move_cells(self) -> None:
        sheet, rows, columns = self._sheet, self._rows, self._columns
        cells = [cell for cell in sheet._cells.values() if not (rows.deletes(cell.row) or columns.deletes(cell.column))]
        for cell in cells:
            cell.row, cell.column = rows(cell.row), columns(cell.column)
            if cell.hyperlink:
                cell.hyperlink.ref = cell.coordinate
        sheet._cells = {
            (cell.row, cell.column): cell for cell in cells if cell.row <= MOST_ROWS or cell.value is not None
        }
        heights = [(row, each) for row, each in sheet.row_dimensions.items() if not rows.deletes(row)]
        sheet.row_dimensions.clear()
        for row, each in heights:
            each.index = rows(row)
            if each.index <= MOST_ROWS:
                sheet.row_dimensions[each.index] = each
        widths = list(sheet.column_dimensions.values())
        sheet.column_dimensions.clear()
        for each in widths:
            each.reindex()
            with contextlib.suppress(DeletedError):
                each.min, each.max = (min(end, MOST_COLUMNS) for end in columns.range(each.min, each.max))
                each.index = get_column_letter(each.min)
                sheet.column_dimensions[each.index] = each

    def move_ranges(self) -> None:
        sheet = self._sheet
        merged = (self.area(each) for each in sheet.merged_cells.ranges)
        sheet.merged_cells.ranges = {MergedCellRange(sheet, each) for each in merged if each}
        for rule in sheet.data_validations.dataValidation:
            rule.sqref = self.area(rule.sqref)
        for table in sheet.tables.values():
            table.ref, table.sortState = self.area(table.ref), None
        for filtered in filter(None, (sheet.auto_filter, *(table.autoFilter for table in sheet.tables.values()))):
            filtered.ref, filtered.sortState = self.area(filtered.ref) or None, None
            if self._columns:  # a filter names its columns by their number
                filtered.filterColumn = []
        if sheet.print_area:
            sheet.print_area = [
                self.area(each) for each in str(sheet.print_area).replace(f"'{sheet.title}'!", "").split(",")
            ]
