"""Enrolment lists: CSV files of people and their photos, as spreadsheets save them."""

from earmark.lists.enrolment import EnrolmentList, ListedPerson, read_enrolment_list

__all__ = ["EnrolmentList", "ListedPerson", "read_enrolment_list"]
