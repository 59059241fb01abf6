"""From a visitor's choice to the sentences, charts and tables of the compare page and the tax calculator."""
