import pytest

from thinkstrict.documents.attaching import PICTURE_BYTES, Attached, Room
from thinkstrict.documents.document import Document, DocumentError
from thinkstrict.images import MOST_IMAGES, Image


@pytest.mark.parametrize(("count", "size"), [(MOST_IMAGES // 2 + 1, 1), (2, PICTURE_BYTES // 3)])
def test_pictures_that_a_request_has_no_room_for_are_left_out_with_a_note(count, size):
    room, scan = Room(), Attached(Document.of("Ada"), (Image(bytes(size)),) * count)
    first, second = room.fitted(scan), room.fitted(scan)
    assert first == scan and not first.notes
    assert 0 < len(second.pictures) < count and "only as text" in second.notes[0]


def test_a_file_with_no_text_keeps_every_picture_or_is_refused():
    large = Attached(Document(), (Image(bytes(PICTURE_BYTES)),) * 2)
    assert Room().fitted(large) == large
    with pytest.raises(DocumentError, match="limit of 64 pictures"):
        Room().fitted(Attached(Document(), (Image(b"."),) * (MOST_IMAGES + 1)))
