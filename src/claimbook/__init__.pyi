from .ledger.amounts import format_amount as format_amount
from .ledger.amounts import parse_amount as parse_amount
from .ledger.book import Book as Book
from .ledger.errors import BadInput as BadInput
from .ledger.errors import Broken as Broken
from .ledger.errors import ClaimbookError as ClaimbookError
from .ledger.errors import Refused as Refused
from .ledger.errors import Unavailable as Unavailable
