const sites = document.getElementById("sites");

async function follow() {
  while (sites.querySelector(".live")) {
    await new Promise((resolve) => setTimeout(resolve, 500));
    try {
      const response = await fetch(sites.dataset.url);
      if (response.ok) sites.innerHTML = await response.text();
    } catch {
      // The server is restarting: keep what is shown, and ask again.
    }
  }
}

follow();
