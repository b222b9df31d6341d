"""Makes docs/images/report.png, the top of a real report. It needs Chromium.

python benchmarks/picture.py

The data is scikit-learn's copy of "Wine", by S. Aeberhard and M. Forina, from the UCI Machine Learning
Repository (CC BY 4.0). Its columns are split into two tables, and its classes are left out.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image
from sklearn.datasets import load_wine

PICTURE = Path(__file__).parents[1] / "docs" / "images" / "report.png"
TABLES = {
    "chemistry": ["alcohol", "malic_acid", "ash", "alcalinity_of_ash", "magnesium", "proline"],
    "phenols": ["total_phenols", "flavanoids", "proanthocyanins", "color_intensity", "hue"],
}


def main() -> None:
    wines = load_wine(as_frame=True).data.rename(index="wine {}".format)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "wines").mkdir()
        for table, columns in TABLES.items():
            wines[columns].to_csv(folder / "wines" / f"{table}.csv", index_label="id")
        subprocess.run(
            [sys.executable, "-m", "gcfagg", "fit", "wines", "-k", "3", "--out", "run"],
            cwd=folder,
            check=True,
        )
        browser = [
            "chromium",
            "--headless",
            "--no-sandbox",
            "--hide-scrollbars",
            "--disable-background-networking",
        ]
        shot = [f"--user-data-dir={folder / 'profile'}", "--window-size=1120,800", "--screenshot=page.png"]
        subprocess.run([*browser, *shot, "run/report.html"], cwd=folder, check=True, capture_output=True)
        with Image.open(folder / "page.png") as page:
            page.crop((0, 12, 1120, 560)).save(PICTURE, optimize=True)


if __name__ == "__main__":
    main()
