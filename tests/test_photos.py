import io
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms
from support import ROOT, ear_photo

from earmark import PhotoError
from earmark.photos import MAX_BYTES, load_photo

EAR = ear_photo(0)
GREY = EAR.convert("L")
# The turn that a camera stored, for each EXIF orientation.
STORED_AS = {2: "FLIP_LEFT_RIGHT", 3: "ROTATE_180", 4: "FLIP_TOP_BOTTOM", 5: "TRANSPOSE",
             6: "ROTATE_90", 7: "TRANSVERSE", 8: "ROTATE_270"}  # fmt: skip


def saved(image, format, **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def turned(image, orientation, format):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return saved(image.transpose(Image.Transpose[STORED_AS[orientation]]), format, exif=exif)


def distance(source, expected=EAR):
    photo = load_photo(source)
    assert (photo.image.mode, photo.size) == ("RGB", expected.size)
    return np.abs(np.asarray(photo.image, float) - np.asarray(expected.convert("RGB"))).mean()


@pytest.mark.parametrize("format", ["PNG", "TIFF", "BMP", "PPM", "TGA", "JPEG2000", "QOI"])
def test_lossless_formats(format):
    assert distance(saved(EAR, format)) == 0


@pytest.mark.parametrize("format", ["JPEG", "WEBP", "AVIF", "GIF"])
def test_lossy_formats(format):
    assert distance(saved(EAR, format)) < 4


@pytest.mark.parametrize("name", ["drawn.heic", "drawn-turned.heic"])
def test_heic(name):
    upright = Image.open(ROOT / "tests/data/drawn.png")
    assert distance(ROOT / "tests/data" / name, upright) < 4


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF"])
@pytest.mark.parametrize("orientation", STORED_AS)
def test_exif_orientation(format, orientation):
    content = turned(EAR, orientation, format)
    assert distance(content) < 4
    assert distance(Image.open(io.BytesIO(content))) < 4


@pytest.mark.parametrize(
    ("mode", "format"), [("RGBA", "PNG"), ("P", "PNG"), ("CMYK", "JPEG"), ("CMYK", "TIFF")]
)
def test_colour_modes(mode, format):
    assert distance(saved(EAR.quantize() if mode == "P" else EAR.convert(mode), format)) < 4


@pytest.mark.parametrize(
    ("white", "kind", "format"),
    [(255, "u1", "PNG"), (65535, "<u2", "PNG"), (65535, ">u2", "TIFF"), (4095, "<u2", "TIFF"),
     (65535, "i4", "TIFF"), (1, "f4", "TIFF")],
)  # fmt: skip
def test_grey_at_any_depth(white, kind, format):
    deep = Image.fromarray((np.asarray(GREY) * (white / 255)).astype(kind))
    assert distance(saved(deep, format), GREY) == 0


def test_what_is_transparent_is_white():
    cut_out, expected = EAR.convert("RGBA"), EAR.copy()
    cut_out.paste((9, 200, 9, 0), (0, 0, 30, 30))
    expected.paste("white", (0, 0, 30, 30))
    assert distance(saved(cut_out, "PNG"), expected) == 0


def test_a_colour_profile_is_applied_unless_broken():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    # Swapping two tags gives a profile whose red channel means blue.
    swapped = srgb.replace(b"rXYZ", b"....").replace(b"bXYZ", b"rXYZ").replace(b"....", b"bXYZ")
    bgr = Image.merge("RGB", EAR.split()[::-1])
    assert distance(saved(bgr, "PNG", icc_profile=swapped)) < 1
    assert distance(saved(EAR, "PNG", icc_profile=b"broken")) == 0


def test_arrays_and_any_file_name(tmp_path):
    for name in ("no extension", "wrong.jpg", "耳 [1].txt"):
        EAR.save(tmp_path / name, "PNG")
        assert distance(tmp_path / name) == 0
    array = np.asarray(EAR)
    assert distance(array) == distance(array / 255) == distance(array.astype(int)) == 0


def test_a_large_jpeg_is_decoded_small_and_gives_the_same_template(model):
    content = turned(EAR.resize((3000, 4000), Image.Resampling.BICUBIC), 6, "JPEG")
    photo = load_photo(content, shortest_side=300)
    assert (photo.size, photo.image.size) == ((3000, 4000), (375, 500))
    reduced, full = model.embed([content, Image.open(io.BytesIO(content))])
    assert reduced @ full > 0.999


def png_claiming(width, height):
    content = saved(GREY, "PNG")
    header = b"IHDR" + struct.pack(">II", width, height) + content[24:29]
    return content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:]


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"notes about ears", "not a photo"),
        (saved(EAR, "EPS"), "not a photo"),
        (saved(EAR, "JPEG")[:-900], "truncated"),
        (saved(EAR, "PNG")[:-900], "truncated"),
        (saved(EAR, "BMP")[:-900], "truncated"),
        (saved(EAR, "WEBP")[:-900], "truncated"),
        ((ROOT / "tests/data/drawn.heic").read_bytes()[:-900], "truncated"),
        (png_claiming(9000, 9000), "80 megapixels"),
        (png_claiming(12000, 9000), "80 megapixels"),
        (png_claiming(90000, 90000), "80 megapixels"),
        (saved(Image.new("RGB", (90, 90), "teal"), "JPEG"), "blank"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, model, content, cause):
    (tmp_path / "bad.jpg").write_bytes(content)
    with pytest.raises(PhotoError, match=rf"bad\.jpg: .*{cause}") as raised:
        model.embed([EAR, tmp_path / "bad.jpg"])
    assert "\n" not in str(raised.value)


def test_other_things_that_are_not_photos(tmp_path):
    with (tmp_path / "huge.jpg").open("wb") as sparse:
        sparse.truncate(MAX_BYTES + 1)
    for source, cause in [
        (tmp_path / "huge.jpg", "500 MB"),
        (tmp_path / "absent.jpg", "No such file"),
        (tmp_path, "not a file"),
        (np.zeros((3, 64, 64), np.uint8), "shape"),
        (np.full((64, 64, 3), np.nan), "numbers"),
        (None, "path, bytes"),
    ]:
        with pytest.raises(PhotoError, match=cause):
            load_photo(source)


@pytest.mark.filterwarnings("ignore")
@given(st.sampled_from(["JPEG", "PNG", "TIFF", "WEBP"]), st.integers(0, 300), st.integers(1, 255))
def test_damage_raises_nothing_but_photo_errors(format, place, flip):
    content = bytearray(saved(EAR, format))
    content[place] ^= flip
    try:
        assert load_photo(bytes(content)).image.mode == "RGB"
    except PhotoError as error:
        assert error.cause
