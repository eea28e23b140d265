// Finds a unit, and opens the folds for that and for printing. A block, since charts.js shares its scope.
{
  let opened = [];
  const openOnly = (folds) => {
    for (const fold of opened) fold.open = false;
    opened = [...folds].filter((fold) => !fold.open);
    for (const fold of opened) fold.open = true;
  };

  const words = (text) => ` ${text.replace(/[^\p{L}\p{N}_-]+/gu, " ")} `;
  const box = document.getElementById("find");
  const find = () => {
    const wanted = box?.value.trim().toLowerCase() ?? "";
    // A whole name finds only that unit: "pio1" is not "pio10".
    const isName = wanted && [...box.list.options].some((unit) => unit.value.toLowerCase() === wanted);
    for (const item of document.querySelectorAll(".findable")) {
      const text = (item.querySelector("h3") ?? item).textContent.toLowerCase();
      const isFound = isName ? words(text).includes(words(wanted)) : text.includes(wanted);
      item.classList.toggle("found", Boolean(wanted) && isFound);
    }
    document.body.classList.toggle("finding-a-unit", Boolean(wanted));
    openOnly(document.querySelectorAll("details:has(.found)"));
    dispatchEvent(new Event("resize"));
  };

  box?.addEventListener("input", find);
  // This file comes first, so the folds are open before charts.js draws what is in them.
  addEventListener("beforeprint", () => openOnly(document.querySelectorAll("details")));
  addEventListener("afterprint", find);
}
