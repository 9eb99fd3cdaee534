"""Write the tests' tables as xlsx, Parquet and NumPy, with the extras that real files have.

pip install numpy openpyxl pyarrow
python scripts/table_fixtures.py harness/tests/fixtures/tables
"""

import datetime
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from openpyxl import Workbook

SETS = ["007", "007", "7", "7"]
TEXTS = ["NA", 'Café, "noir"\nau lait', "null", "=1+1"]


def write_table(folder: Path) -> None:
    workbook = Workbook()
    workbook.worksheets[0].append(["Notes on the next sheet"])
    sheet = workbook.create_sheet("Answers")
    for row in [["Our answers"], [], [None, "Set ", "TEXT"], *zip([None] * 4, ["007", "007", 7, 7.0], TEXTS)]:
        sheet.append(row)
    sheet["C7"].data_type = "s"
    sheet["XFD4"] = "a stray note"
    workbook.save(folder / "table.xlsx")

    columns = {
        "made": [datetime.datetime(2026, 1, 1, tzinfo=datetime.UTC)] * 4,
        "messages": [[{"role": "user", "content": "?"}]] * 4,
        "set": pa.array(SETS).dictionary_encode(),
        "text": [[text] for text in TEXTS],
    }
    pq.write_table(pa.table(columns), folder / "table.parquet", compression="zstd", row_group_size=3)


def write_formatted(folder: Path) -> None:
    workbook = Workbook()
    sheet = workbook.worksheets[0]
    days = [datetime.date(2026, 1, 31), datetime.datetime(2026, 1, 31, 9, 30)]
    for row in [["set", "text"], [7, "a"], [7, "b"], [days[0], "c"], [days[1], "d"], ["merged", "e"], [None, "f"]]:
        sheet.append(row)
    sheet["A2"].number_format = "000"
    sheet.merge_cells("A6:A7")
    workbook.save(folder / "formatted.xlsx")


def main() -> None:
    folder = Path(sys.argv[1])
    write_table(folder)
    write_formatted(folder)
    np.save(folder / "half.npy", np.array([[1, 0], [5, 0], [0, 0.5]], dtype=np.float16))
    repeated = pa.DictionaryArray.from_arrays(np.zeros(1_000_000, dtype=np.int32), ["word " * 2_000])
    pq.write_table(pa.table({"text": repeated}), folder / "repeated.parquet", compression="zstd", store_schema=False)


if __name__ == "__main__":
    main()
