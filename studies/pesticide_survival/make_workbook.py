"""Write the simulated workbook beside this file. The seed is fixed, so the cells never change."""

from pathlib import Path

import survsel

if __name__ == "__main__":
    survsel.simulate_poisoning().save(Path(__file__).with_name("poisoning_simulated.xlsx"))
