"""Write the tests' table as xlsx and Parquet, with the extras that real files have.

pip install openpyxl pyarrow
python scripts/table_fixtures.py harness/tests/fixtures/tables
"""

import datetime
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from openpyxl import Workbook

SETS = ["007", "007", "7", "7"]
TEXTS = ["NA", 'Café, "noir"\nau lait', "null", "=1+1"]


def main() -> None:
    folder = Path(sys.argv[1])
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


if __name__ == "__main__":
    main()
