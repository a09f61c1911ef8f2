"""Messy documents, and the fields that a careful reader finds in them. They are model-written and model-labelled."""

from typing import NamedTuple


class Document(NamedTuple):
    text: str
    issuer: str  # a word that the issuer's name must hold
    date: str | None
    total: float | None
    currency: str | None
    reference: str | None


DOCUMENTS = (
    Document(
        "Bäckerei Lindner, Kassel\nRechnung Nr. R-5521 vom 03.11.2025\nGesamtbetrag: 1.284,50 €",
        "Lindner", "2025-11-03", 1284.5, "EUR", "R-5521",
    ),
    Document(
        "MAPLE HARDWARE, Dayton OH\n04/07/25 10:42\nSUBTOTAL 41.20 TAX 3.09\nTOTAL $44.29 CASH 50.00 CHANGE 5.71",
        "Maple", "2025-04-07", 44.29, "USD", None,
    ),
    Document(
        "Garage Moreau, Lyon. Facture F2024-118, le 1er août 2024. Total HT 2 000,00 ; TVA 400,00 ; TTC 2 400,00 EUR",
        "Moreau", "2024-08-01", 2400, "EUR", "F2024-118",
    ),
    Document(
        "hi, its Pat from Oakley Plumbing, Leeds. came round 9/2/2025, thats £85 for the tap + £20 callout. ta",
        "Oakley", "2025-02-09", 105, "GBP", None,
    ),
    Document(
        "Velo Keller AG, Bern. Beleg 7743. Datum: 28. Februar 2025. Total CHF 1'150.–",
        "Keller", "2025-02-28", 1150, "other", "7743",
    ),
    Document(
        "Brightwater Cleaning\nInvoice BW-902\nOffice clean, four visits\nAmount: 320 US dollars. Pay on receipt.",
        "Brightwater", None, 320, "USD", "BW-902",
    ),
    Document(
        "Sharma Textiles, Surat. Bill no. 61/A dt. 15-01-2025. Grand total Rs. 1,25,000/-",
        "Sharma", "2025-01-15", 125000, "other", "61/A",
    ),
    Document(
        "Delivery note DN-3310, Fenwick Timber, 12th March '24. 40 oak boards. Prices to follow by post.",
        "Fenwick", "2024-03-12", None, None, "DN-3310",
    ),
    Document(
        "Ferretería Soler (Valencia) · ticket · 7 de mayo de 2025 · 3 x tornillos 2,15 · TOTAL 6,45€ · gracias",
        "Soler", "2025-05-07", 6.45, "EUR", None,
    ),
    Document(
        "Sakura Books, Kyoto  Receipt No. 00871  2025年6月9日  合計 ¥3,960 (内税 ¥360)",
        "Sakura", "2025-06-09", 3960, "other", "00871",
    ),
    Document(
        "Fietsen De Vries\nFactuur 2025/044\nVervaldatum 20-10-2025\nFactuurdatum 06-10-2025\nTe betalen € 79,-",
        "Vries", "2025-10-06", 79, "EUR", "2025/044",
    ),
    Document(
        "Thanks for riding with Corbett Cabs, London! Fare: twelve pounds fifty. Call us on 020 7946 0321.",
        "Corbett", None, 12.5, "GBP", None,
    ),
)  # fmt: skip
