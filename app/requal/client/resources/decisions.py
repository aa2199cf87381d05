"""The record of decisions."""

from typing import Unpack

from requal.client.modes import M, Resource
from requal.client.pages import Listing
from requal.client.resources.events import Filters, as_query
from requal.contract.base import Page
from requal.contract.decisions import DecisionRecord


class Decisions(Resource[M]):
    def list(self, **filters: Unpack[Filters]) -> Listing[M, DecisionRecord]:
        """Who approved, denied, resolved or granted what, newest first."""
        return Listing(self._api, "/v1/decisions", Page[DecisionRecord], **as_query(filters))
