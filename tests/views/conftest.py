from tests.course.conftest import course, without_waiting_for_the_disk

__all__ = ["course", "without_waiting_for_the_disk"]
