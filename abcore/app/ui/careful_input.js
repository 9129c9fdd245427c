// Some things that Streamlit's widgets do with a person's input would lose or repeat work.
if (!window.abcoreInput) {
  window.abcoreInput = true;
  const before = (type, listener) => window.addEventListener(type, listener, true);
  const swallow = (event) => {
    event.preventDefault();
    event.stopImmediatePropagation();
  };
  const isIdle = () => document.querySelector("[data-test-script-state=notRunning]");

  // The second click of a double click would land on whatever the first has put in that place.
  const BUTTONS = "[data-testid^=stBaseButton], [data-testid=stPopoverButton], [data-testid=stPageLink] a";
  before("click", (event) => event.detail > 1 && event.target.closest(BUTTONS) && swallow(event));

  // A later click on an action that is still being done would bring back the page that it is leaving.
  const pressedAt = new WeakMap();
  before("click", (event) => {
    const button = event.target.closest("[class*=st-key-action-] button");
    if (!button) return;
    const isBusy = pressedAt.has(button) && (!isIdle() || Date.now() - pressedAt.get(button) < 2000);
    isBusy ? swallow(event) : pressedAt.set(button, Date.now());
  });

  // Escape in a list would clear its value. Leaving the list closes it, and keeps the value.
  before("keydown", (event) => {
    if (event.key === "Escape" && event.target.matches("[role=combobox]")) {
      swallow(event);
      event.target.blur();
    }
  });

  // A box of several lines is sent only when it is left. These are sent at each pause in the typing.
  let pause;
  before("input", (event) => {
    if (!event.target.matches("[class*=st-key-prose] textarea")) return;
    const send = new KeyboardEvent("keydown", { key: "Enter", keyCode: 13, ctrlKey: true, bubbles: true });
    clearTimeout(pause);
    pause = setTimeout(() => event.target.dispatchEvent(send), 400);
  });

  // A download that is clicked straight from a field would be made before that field has arrived.
  const DOWNLOAD = "[data-testid=stDownloadButton] button";
  let wasTyping = false;
  before("pointerdown", () => (wasTyping = document.activeElement?.matches("input, textarea")));
  before("click", (event) => {
    const button = event.target.closest(DOWNLOAD);
    if (!button || !event.isTrusted || (isIdle() && !wasTyping)) return;
    swallow(event);
    const again = () => [...document.querySelectorAll(DOWNLOAD)].find((each) => each.innerText === label);
    const label = button.innerText;
    const whenIdle = () => (isIdle() ? again()?.click() : setTimeout(whenIdle, 100));
    setTimeout(whenIdle, 600);
  });
}
