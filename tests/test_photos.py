import base64
import io
import os
import struct
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pylibjxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms, ImageDraw
from support import ROOT, ear_photo

from earmark import PhotoError
from earmark.photos import MAX_BYTES, as_photos, load_photo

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


@pytest.mark.parametrize("format", ["PNG", "WEBP", "TIFF"])
def test_a_cut_out_stands_on_its_own_colour_and_hidden_pixels_stay_hidden(format):
    cut_out = Image.new("RGBA", (90, 90), (9, 200, 9, 0))
    expected = Image.new("RGB", (90, 90), (140, 105, 70))
    for image in (cut_out, expected):
        image.paste((200, 150, 100, 255), (20, 20, 60, 70))
    assert distance(saved(cut_out, format, lossless=True), expected) < 1


def test_a_cut_out_ear_is_named(gallery, model):
    photo = ear_photo(1, 3)
    cut_out, mask = Image.new("RGBA", photo.size), Image.new("L", photo.size)
    box = model.detect(photo)[0].box
    ImageDraw.Draw(mask).rounded_rectangle(box.corners, box.width // 3, 255)
    cut_out.paste(photo, mask=mask)
    assert gallery.identify(saved(cut_out, "PNG")).subject == "bao"


def exif_of(*entries, tail=b""):
    """EXIF as a careless program might write it: (tag, type, count, value) for each entry."""
    packed = b"".join(struct.pack("<HHI4s", *entry) for entry in entries)
    return b"Exif\0\0II*\0\x08\0\0\0" + struct.pack("<H", len(entries)) + packed + tail


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize(
    "exif",
    [
        exif_of((0x112, 3, 1, b"\6"), (0x11A, 2, 3, b"72"), tail=bytes(4)),  # text for a fraction
        exif_of((0x10F, 2, 900, b"\xff\xff"), (0x112, 3, 1, b"\6")),  # points outside the block
        exif_of((0x112, 3, 1, b"\6"), (0x8769, 4, 1, b"\xff\xff"), (0x8825, 2, 2, b"x")),
        exif_of((0x112, 4, 1, b"\6")),
        exif_of((0x112, 1, 1, b"\6")),
        exif_of((0x112, 2, 2, b"6")),
        exif_of((0x112, 3, 2, b"\6\0\6")),
    ],
    ids=range(7),
)
def test_odd_exif_still_turns_the_photo(format, exif):
    content = saved(EAR.transpose(Image.Transpose.ROTATE_90), format, exif=exif)
    assert distance(content) < 4
    assert distance(load_photo(content).image) < 4


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("exif", [b"Exif\0\0junk" * 9, exif_of((0x112, 3, 1, b"\x63"))])
def test_meaningless_exif_is_passed_over(exif):
    assert distance(saved(EAR, "JPEG", exif=exif)) < 4


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
@pytest.mark.parametrize("trailer", [b"", b"\0\0\0 ftypisom\xff\xff\xaa" * 9, b"\xff\xd8\xff\xe0"])
def test_a_jpeg_needs_every_pixel_but_no_end_marker(options, trailer):
    whole = saved(EAR, "JPEG", **options)
    expected = load_photo(whole).image
    assert distance(whole + trailer, expected) == distance(whole[:-2] + trailer, expected) == 0
    with pytest.raises(PhotoError, match="truncated"):
        load_photo(whole[: len(whole) * 4 // 5] + trailer)


def test_jpeg_xl():
    assert distance(pylibjxl.encode(np.asarray(EAR), effort=1, lossless=True)) == 0
    assert distance(pylibjxl.jpeg_to_jxl(turned(EAR, 6, "JPEG"))) < 4


@pytest.mark.parametrize(
    "content",
    [
        saved(EAR, "TIFF", tiffinfo={50706: b"\1\4\0\0"}),
        saved(EAR, "TIFF", tiffinfo={254: 1, 330: 8}),
        b"II*\0\x10\0\0\0CR\2\0" + bytes(99),
        b"\0\0\0\x18ftypcrx " + bytes(99),
        b"FUJIFILMCCD-RAW " + saved(EAR, "JPEG"),
    ],
    ids=["DNG", "NEF and ARW", "CR2", "CR3", "RAF"],
)
def test_a_raw_file_is_never_read_as_its_thumbnail(content):
    with pytest.raises(PhotoError, match="raw file; export a JPEG"):
        load_photo(content)


def test_a_raw_file_that_pillow_has_opened_is_refused_too():
    with pytest.raises(PhotoError, match="raw file"):
        load_photo(Image.open(io.BytesIO(saved(EAR, "TIFF", tiffinfo={50706: b"\1\4\0\0"}))))


def test_a_tiff_that_begins_with_its_thumbnail():
    pages = {"save_all": True, "append_images": [EAR.copy()], "tiffinfo": {254: 1}}
    assert distance(saved(EAR.reduce(4), "TIFF", **pages)) == 0


def test_open_files_can_be_read_twice_and_by_several_threads(tmp_path):
    content = saved(EAR.reduce(3), "PNG")
    (tmp_path / "a.png").write_bytes(content)
    just_written = io.BytesIO()
    just_written.write(content)
    outlet, inlet = os.pipe()
    with open(inlet, "wb") as writing:
        writing.write(content)
    with (tmp_path / "a.png").open("rb") as file, open(outlet, "rb") as pipe:
        for source in (just_written, file, pipe):
            assert as_photos(source) == [source]
            with ThreadPoolExecutor(4) as pool:
                assert set(pool.map(distance, [source] * 8, [EAR.reduce(3)] * 8)) == {0}
            assert not source.closed
        assert load_photo(file).name == str(tmp_path / "a.png")
    with (tmp_path / "a.png").open() as text:
        for source, cause in [(file, "closed"), (text, '"rb"')]:
            with pytest.raises(PhotoError, match=cause):
                load_photo(source)


@pytest.mark.parametrize("white", [1, 255])
def test_floats_may_stray_from_their_range(white):
    array = np.asarray(EAR) * (white / 255)
    array[0, :4, 0] = 1.002 * white, -0.03 * white, 40 * white, np.inf
    assert distance(array) < 0.02


def test_a_data_uri_is_read_and_no_long_text_is_echoed():
    encoded = base64.b64encode(saved(EAR, "PNG")).decode()
    assert distance(f"data:image/png;base64,{encoded}") == 0
    for text in (
        f"data:image/png;base64,{encoded[:5001]}",
        encoded,
        "https://a:secret@b.example/c",
    ):
        with pytest.raises(PhotoError) as raised:
            load_photo(text)
        assert len(str(raised.value)) < 150 and "secret" not in str(raised.value)


def jpeg_claiming(width, height, **options):
    """Grey all over, as a decoder fills in what a closed JPEG lacks."""
    content = saved(Image.new("RGB", (16, 16), "grey"), "JPEG", **options)
    return content.replace(b"\x08\0\x10\0\x10", struct.pack(">BHH", 8, height, width))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("size", [(12000, 9000), (16320, 12240)])
def test_phones_of_108_and_200_megapixels(size):
    photo = load_photo(jpeg_claiming(*size), shortest_side=4000)
    assert photo.size == size and min(photo.image.size) > 3000


def test_a_large_photo_is_reduced_alike_in_every_mode():
    large = GREY.resize((3100, 4300), Image.Resampling.BILINEAR)
    expected = np.asarray(large.reduce(2).convert("RGB"))
    for image in (large, large.convert("RGB"), large.convert("I;16")):
        photo = load_photo(image, shortest_side=1500)
        assert photo.size == large.size and np.array_equal(photo.image, expected)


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
    assert reduced @ full > 0.97  # each has its own rounding, in 8 bits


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
        (png_claiming(1, 79_000_000), "50 times the other"),
        (jpeg_claiming(20000, 15000), "210 megapixels"),
        (jpeg_claiming(16320, 12240, progressive=True, subsampling=0), "save it as a plain JPEG"),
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
        (np.asarray(EAR) / 127.5 - 1.5, "numbers"),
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
