"""GNU Radio blocks for phase feedback to a reconfigurable intelligent surface."""

from ris_feedback import __version__
from ris_feedback.codecs import load_codec
from ris_feedback.errors import RisError
from ris_feedback.link.frames import FrameFormat
from ris_feedback.link.shared_key import read_key
from ris_feedback.panel import Panel
from ris_feedback.panel_description import load_panel

from . import keys
from .block import connect_chain
from .channels import *
from .coding import *
from .control import *
from .lab import *
from .link import *
from .loopback import loopback
from .modem import *
from .pdu import Pdu
from .radio import *
from .views import *
