"""The parameters that several routes share."""

from typing import Annotated

from fastapi import Path, Query

from claimbook.bridge.parties.documents import Address, Hash
from claimbook.service.limits import LARGEST_PAGE

Id = Annotated[Hash, Path()]
Position = Annotated[int, Path(ge=0, lt=2**53)]
Party = Annotated[Address, Path()]
After = Annotated[str | None, Query(max_length=200, description="The `next` of the page before.")]
Limit = Annotated[int, Query(ge=1, le=LARGEST_PAGE)]
PAGE = 50
