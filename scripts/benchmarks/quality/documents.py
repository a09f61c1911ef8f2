"""Messy documents, each with the correct values of its fields. They are model-written and model-labelled."""

from typing import NamedTuple


class Document(NamedTuple):
    text: str
    issuer: str  # a word that the issuer's name must contain
    date: str | None
    total: float | None
    currency: str | None
    reference: str | None


TUNED_ON = (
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

#: No prompt or schema was tuned on these.
HELD_OUT = (
    Document(
        "Trattoria Bellini, Parma\nRicevuta n. 418 del 21/06/2025\nCoperto 4,00 Primi 26,00 Vino 18,50\nTOTALE € 48,50",
        "Bellini", "2025-06-21", 48.5, "EUR", "418",
    ),
    Document(
        "Harlow Vets, Bristol - your estimate. Dental scale and polish, £240 all in. Ring us to book.",
        "Harlow", None, 240, "GBP", None,
    ),
    Document(
        "Lindqvist Bygg AB, Umeå. Faktura 90215. Datum 2025-03-14. Att betala: 12 750,00 kr",
        "Lindqvist", "2025-03-14", 12750, "other", "90215",
    ),
    Document(
        "CANYON AUTO GLASS / TUCSON AZ\nWO# 55-1027  DATE 12/01/24\nGLASS 898.00 LABOR 120.00\nDUE $1,018.00",
        "Canyon", "2024-12-01", 1018, "USD", "55-1027",
    ),
    Document(
        "Packing slip from Nordhaven Supplies, sent 5 Sept 2025. 12 cartons of paper towels. This is not a bill.",
        "Nordhaven", "2025-09-05", None, None, None,
    ),
    Document(
        "Padaria Teixeira, Porto. Fatura FT 25/307. Data: 02-04-2025. IVA incluído. Total a pagar: 13,80 EUR",
        "Teixeira", "2025-04-02", 13.8, "EUR", "25/307",
    ),
    Document(
        "Księgarnia Nowak, Gdańsk. Paragon z dnia 30.01.2025. SUMA PLN 89,90. Dziękujemy!",
        "Nowak", "2025-01-30", 89.9, "other", None,
    ),
    Document(
        "Pinecrest Tutoring. Statement PT-66. Ten lessons at $45 each, less a $50 deposit. Balance: $400.",
        "Pinecrest", None, 400, "USD", "PT-66",
    ),
    Document(
        "Elektro Huber, Graz\nAuftragsbestätigung AB-2207\n17. Jänner 2025\nPreis wird nach Aufwand berechnet.",
        "Huber", "2025-01-17", None, None, "AB-2207",
    ),
    Document(
        "got the logs ok? 3 bags @ £7.50 so £22.50 pls. sent 11/10/2025. Dave, Thornby Firewood, Cumbria",
        "Thornby", "2025-10-11", 22.5, "GBP", None,
    ),
    Document(
        "Kahvila Aalto, Turku  kuitti 5093  8.5.2025 klo 14.20  YHTEENSÄ 9,60 €  ALV 14 % 1,18",
        "Aalto", "2025-05-08", 9.6, "EUR", "5093",
    ),
    Document(
        "Papelaria Duarte, São Paulo. Pedido 8841. Valor total: R$ 2.310,40. Obrigado pela preferência.",
        "Duarte", None, 2310.4, "other", "8841",
    ),
)  # fmt: skip

DOCUMENTS = TUNED_ON + HELD_OUT
