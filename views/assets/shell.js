// What every page has: the theme and the navigation. It is a classic script in the head, so that the
// theme is set before anything is painted.

{
  const system = matchMedia("(prefers-color-scheme: dark)");
  const isDark = () => (localStorage.theme ? localStorage.theme === "dark" : system.matches);

  const applyTheme = () => {
    document.documentElement.dataset.theme = isDark() ? "dark" : "light";
    document.getElementById("theme")?.setAttribute("aria-pressed", String(isDark()));
    dispatchEvent(new Event("themechange"));
  };
  applyTheme();
  system.addEventListener("change", applyTheme);

  addEventListener("DOMContentLoaded", () => {
    applyTheme();
    document.getElementById("theme")?.addEventListener("click", () => {
      // Choosing what the system has goes back to following it.
      if (isDark() !== system.matches) localStorage.removeItem("theme");
      else localStorage.theme = isDark() ? "light" : "dark";
      applyTheme();
    });
    const link = document.querySelector(`.top nav [href="${document.body.dataset.section}"]`);
    link?.setAttribute("aria-current", "page");
    for (const button of document.querySelectorAll("dialog [data-closes]")) {
      button.addEventListener("click", () => button.closest("dialog")?.close());
    }
  });
}
