"""A process that destroys a backend's sandboxes once its driver has closed or been killed."""

import pickle
from concurrent.futures import ThreadPoolExecutor

from workers.drivers.contract import AnyDriver
from workers.host.helper_channel import owner_channel, owner_secret, report_ready
from workers.host.helper_process import HelperProcess


def start_sweeper(driver: AnyDriver) -> HelperProcess:
    return HelperProcess(__name__, secret=pickle.dumps((type(driver), driver.options, driver.site)).hex())


def main() -> None:
    kind, options, site = pickle.loads(bytes.fromhex(owner_secret()))
    driver = kind(options, site)
    report_ready(channel := owner_channel())
    channel.recv(1)
    with ThreadPoolExecutor() as pool:
        pool.map(driver.destroy, driver.leftovers() or ())  # what fails is left for the next run's sweep


if __name__ == "__main__":
    main()
