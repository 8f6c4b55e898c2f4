import cv2
import numpy as np
import openpyxl
import pytest
from scipy.stats import binomtest

import wgmg_yolo
from tests.drawing import RedThings, disc_grid, paint
from tests.running import rows
from wgmg_yolo.core.errors import UsageError
from wgmg_yolo.core.images import write_jpeg
from wgmg_yolo.grading.lots import View, judge_lots, share_interval
from wgmg_yolo.grading.samples import Grouping, Placing


def lot(*stale, total=1000, usable=True):
    return [View(Placing("L", f"s{k}"), usable, total, {"stale": (count, total)}) for k, count in enumerate(stale)]


def verdict(views):
    return judge_lots(views, {"stale_share": 0.05})[0]["verdict"]


def test_one_sample_gets_wilsons_interval_and_scatter_widens_it():
    wilson = binomtest(120, 3000).proportion_ci(method="wilson")
    assert share_interval(np.array([120]), np.array([3000]))[1:] == pytest.approx(wilson)
    _, low, high = share_interval(np.array([10, 40, 70]), np.array([1000] * 3))
    assert high - low > 4 * (wilson.high - wilson.low)


def test_verdicts():
    assert [verdict(lot(20, 22, 19)), verdict(lot(90, 95, 88))] == ["accept", "reject"]
    assert verdict(lot(20, 22) + lot(0, usable=False)) == "check"
    more = int(verdict(lot(42)).split()[1])
    assert verdict(lot(*[42] * (1 + more))) == "accept"
    assert verdict(lot(*[42] * more)).startswith("sample")


def test_views_of_a_sample_are_averaged_and_its_mass_is_used_once():
    views = [View(Placing("L", "a", 20), True, count, {"stale": (count // 10, count)}) for count in (90, 110)]
    row = judge_lots([*views, View(Placing("L", "b"), True, 300, {"stale": (0, 300)})], {})[0]
    assert [row[name] for name in ("samples", "count", "count_per_50_g", "thousand_weight_g")] == [2, 400, 250, 200]
    assert row["stale_share"] == 0.025


@pytest.mark.parametrize(
    ("lots", "name", "code", "expected"),
    [
        ("folder", "mon/L1/a.jpg", None, ("mon/L1", "mon/L1/a.jpg")),
        ("{lot}_{sample}_*", "mon/L1_s2_top_b.jpg", None, ("L1", "s2")),
        ("{lot}/{sample}-*", "L1/s2-top.jpg", None, ("L1", "s2")),
        ("{lot}_{sample}_*", "odd.jpg", None, (None, "odd.jpg")),
        ("qr", "a.jpg", "L1/s2", ("L1", "s2")),
    ],
)
def test_grouping(lots, name, code, expected):
    assert Grouping(lots).place([(name, code)])[0] == [Placing(*expected)]


@pytest.mark.parametrize(
    "content",
    [
        "image,lot,mass_g,Grower\na.jpg,007,12.5,Åse\n".encode(),
        "Intake, week 3\r\n\r\n Image ;LOT;Mass (g);Grower;\r\nA;007;12,5;Åse;\r\n;;;;\r\n".encode("utf-8-sig"),
        "image;lot;mass_g;Grower\na.jpg;007;12,5;Åse\n".encode("cp1252"),
        "image\tlot\tmass_g\tGrower\r\na.jpg\t007\t12.5\tÅse\r\n".encode("utf-16"),
        None,  # xlsx
    ],
)
def test_sheets_as_spreadsheets_save_them(tmp_path, content):
    path = tmp_path / ("sheet.csv" if content else "sheet.xlsx")
    if content:
        path.write_bytes(content)
    else:
        book = openpyxl.Workbook()
        for line in (["Intake"], [], ["image", "lot", "mass_g", "Grower"], ["a.jpg", "007", 12.5, "Åse"]):
            book.active.append(line)
        book.save(path)
    assert Grouping(sheet=path).place([("a.jpg", None)]) == ([Placing("007", "a.jpg", 12.5, {"Grower": "Åse"})], [])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("image;mass_g\na.jpg;1,250\n", "line 2: mass_g '1,250' could be"),
        ("image,mass_g\na.jpg,12,5\n", "line 2: more cells than headings"),
        ("image,mass_g\na.jpg,n/a\n", "not a positive number"),
        ("image,Weight (kg)\na.jpg,1\n", "mass in grams"),
        ("image,lot\na.jpg,1\nA.jpg,2\n", "line 3: a.jpg is listed twice"),
        ("image,sample,mass_g\na.jpg,s,1\nb.jpg,s,2\n", "two masses"),
        ("image,lot\nTotal,\n", "no rows"),
        ("photo,lot\n", "no column headed image or sample"),
    ],
)
def test_an_ambiguous_sheet_gets_a_message(tmp_path, text, message):
    (tmp_path / "sheet.csv").write_text(text)
    with pytest.raises(UsageError, match=message):
        Grouping(sheet=tmp_path / "sheet.csv").place([("a.jpg", None), ("b.jpg", None)])


def test_equal_names_in_different_lots_are_not_confused(tmp_path):
    (tmp_path / "sheet.csv").write_text("lot,sample,mass_g\nL1,s1,10\nL2,s1,2E+01\n")
    placings, _ = Grouping("{lot}_{sample}", tmp_path / "sheet.csv").place([("L2_s1.jpg", None), ("L3_s1.jpg", None)])
    assert placings == [Placing("L2", "s1", 20), Placing(None, "s1")]
    (tmp_path / "sheet.csv").write_text("image,lot\na.jpg,L1\n")
    with pytest.raises(UsageError, match="fits both"):
        Grouping(sheet=tmp_path / "sheet.csv").place([("mon/a.jpg", None), ("tue/a.jpg", None)])


def test_a_run_with_a_sheet_and_its_regrading(tmp_path):
    for name in ("a", "b", "<b>c&"):
        write_jpeg(tmp_path / "photos" / f"{name}.jpg", paint(disc_grid((300, 400), 12, 9, 24)[0]))
    sheet = "image,lot,mass_g,note\na.jpg,<i>L1,27,=cmd\nb.jpg,L2,,\n<b>c&.jpg,L2,,\nlost.jpg,L2,,\n"
    (tmp_path / "sheet.csv").write_text(sheet)
    settings = {"model": RedThings(), "profile": "seeds", "samples": tmp_path / "sheet.csv", "mm_per_px": 0.5}
    run = wgmg_yolo.inspect(tmp_path / "photos", tmp_path / "run", **settings)
    second, first = rows(run.folder / "lots.csv")
    assert (first["verdict"], first["thousand_weight_g"], first["note"]) == ("accept", "250.0", "'=cmd")
    assert (second["verdict"], second["photos_left_out"]) == ("check", "1")  # lost.jpg
    assert rows(run.folder / "images.csv")[1]["sheet_note"] == "'=cmd"
    page = (run.folder / "report.html").read_text()
    assert page.index("Lot &lt;i&gt;L1: ACCEPT") < page.index("<img")
    assert "<b>c&" not in page

    (tmp_path / "sieve.yaml").write_text("size: {undersized_below_mm: 13}\nlimits: {undersized_share: 0.5}\n")
    assert wgmg_yolo.regrade(run.folder, profile=tmp_path / "sieve.yaml").lots[1]["verdict"] == "reject"
    assert wgmg_yolo.regrade(run.folder, mm_per_px=0.6).lots[1]["verdict"] == "accept"


def test_a_qr_code_names_the_lot_and_a_photo_without_one_stops_the_verdict():
    plain = np.pad(paint(disc_grid((300, 400), 12, 9, 24)[0]), [(0, 0), (0, 250), (0, 0)], "edge")
    coded, code = plain.copy(), cv2.QRCodeEncoder.create().encode("L7/s1").repeat(8, 0).repeat(8, 1)
    coded[20 : 20 + len(code), 420 : 420 + len(code)] = code[..., None]
    settings = {"model": RedThings(), "profile": "seeds", "lots": "qr"}
    assert [(row["lot"], row["verdict"]) for row in wgmg_yolo.inspect(coded, **settings).lots] == [("L7", "accept")]
    run = wgmg_yolo.inspect([coded, plain], **settings)
    assert (run.photos[1].status, run.lots[0]["verdict"]) == ("check", "check")
