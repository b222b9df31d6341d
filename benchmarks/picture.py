"""Makes the pictures of reports in docs/images, for the README and the first tutorial. It needs Chromium.

python benchmarks/picture.py

The README's data is scikit-learn's copy of "Wine", by S. Aeberhard and M. Forina, from the UCI Machine
Learning Repository (CC BY 4.0). Its columns are split into two tables, and its classes are left out.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image, ImageChops
from sklearn.datasets import load_wine

DOCS = Path(__file__).parents[1] / "docs"
TABLES = {
    "chemistry": ["alcohol", "malic_acid", "ash", "alcalinity_of_ash", "magnesium", "proline"],
    "phenols": ["total_phenols", "flavanoids", "proanthocyanins", "color_intensity", "hue"],
}
# Each picture's run, its width, and a CSS selector for the parts of the report that it shows.
PICTURES = {
    "report": ("wines-run", 1120, "h1, .pair:has(.answers)"),
    "segments-report": ("run", 1120, "h1, .pair:has(.answers)"),
    "segments-levels": ("run", 1120, ".pair:has(#levels)"),
    "segments-outcomes": ("named", 720, "#outcomes, #outcomes + p, #outcomes + p + div"),
}
BROWSER = ["chromium", "--headless", "--no-sandbox", "--hide-scrollbars", "--disable-background-networking"]
MARGIN = 14


def make_runs(folder: Path) -> None:
    wines = load_wine(as_frame=True).data.rename(index="wine {}".format)
    (folder / "wines").mkdir()
    for table, columns in TABLES.items():
        wines[columns].to_csv(folder / "wines" / f"{table}.csv", index_label="id")
    tutorial = (DOCS / "segments.md").read_text("utf-8")
    writing_tables = re.findall(r"(?ms)^```python\n(.*?)^```", tutorial)[0]
    subprocess.run([sys.executable, "-c", writing_tables], cwd=folder, check=True)
    for command in ["gcfagg fit wines -k 3 --out wines-run", *re.findall(r"(?m)^gcfagg .*", tutorial)]:
        subprocess.run([sys.executable, "-m", *command.split()], cwd=folder, check=True)


def screenshot(report: Path, width: int, shown: str) -> Image.Image:
    page, picture = report.with_name("part.html"), report.with_name("part.png")
    hiding = f"<style>body > :not({shown}) {{ display: none }}</style>"
    page.write_text(report.read_text("utf-8") + hiding, "utf-8")
    profile = f"--user-data-dir={report.with_name('profile')}"
    options = [profile, f"--window-size={width},1000", f"--screenshot={picture}"]
    subprocess.run([*BROWSER, *options, page], check=True, capture_output=True)
    image = Image.open(picture).convert("RGB")
    box = ImageChops.difference(image, Image.new("RGB", image.size, image.getpixel((0, 0)))).getbbox()
    assert box is not None, f"the report has no {shown}"
    return image.crop((0, box[1] - MARGIN, width, box[3] + MARGIN))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        make_runs(Path(folder))
        for name, (run, width, shown) in PICTURES.items():
            image = screenshot(Path(folder, run, "report.html"), width, shown)
            image.save(DOCS / "images" / f"{name}.png", optimize=True)


if __name__ == "__main__":
    main()
