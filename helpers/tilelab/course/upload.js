// The Upload button's click handler. It sends the chosen files to the kernel in pieces.
//
// ipywidgets' FileUpload sends all files as one message. Jupyter drops a message of over 10 MB
// without a word, after which that widget never sends again. So each piece is put in a hidden
// Textarea widget, which the kernel empties when it has taken it.
(button, pieceBytes, largestBytes) => {
  const mailbox = button.closest(".tilelab-upload").querySelector("textarea");
  const progress = button.nextElementSibling;

  const send = async (message) => {
    mailbox.value = JSON.stringify(message);
    mailbox.dispatchEvent(new Event("change", { bubbles: true }));
    const sent = Date.now();
    while (mailbox.value) {
      if (Date.now() - sent > 5000) {
        progress.textContent = "Waiting for the kernel. If it has restarted, run this cell again.";
      }
      await new Promise((resolve) => setTimeout(resolve, 10));
    }
  };

  const base64 = (blob) =>
    new Promise((resolve, reject) => {
      const reader = new FileReader();
      reader.onload = () => resolve(reader.result.split(",")[1] ?? "");
      reader.onerror = () => reject(reader.error);
      reader.readAsDataURL(blob);
    });

  const sendFile = async (file) => {
    const { name, size } = file;
    try {
      for (let start = 0; size <= largestBytes && start < size; start += pieceBytes) {
        progress.textContent = `Sending ${name}: ${Math.floor((100 * start) / size)}%`;
        await send({ kind: "piece", data: await base64(file.slice(start, start + pieceBytes)) });
      }
    } catch {
      // The file is a folder, or has gone. The kernel sees that it is short, and says so.
    }
    await send({ kind: "file", name, size });
  };

  const chooser = Object.assign(document.createElement("input"), { type: "file", multiple: true });
  chooser.onchange = async () => {
    if (!chooser.files.length) return;
    button.disabled = true;
    await send({ kind: "begin" });
    for (const file of chooser.files) await sendFile(file);
    await send({ kind: "end" });
    progress.textContent = "";
    button.disabled = false;
  };
  button.chooser = chooser; // a browser may collect a chooser that nothing refers to
  chooser.click();
}
