from measurements.claims.models.claim import Claim, Installed
from measurements.claims.models.claim_test import ClaimTest
from measurements.claims.models.evidence import Assessment, Citation, Pin
from measurements.claims.models.source import Source

__all__ = ["Assessment", "Citation", "Claim", "ClaimTest", "Installed", "Pin", "Source"]
