// Keeps the user's token: for this tab, or for this browser if they ask. It is never in an address or a cookie.

const key = "inventoryd.token";

export const token = () => sessionStorage.getItem(key) ?? localStorage.getItem(key) ?? "";

/** @param {string} value @param {boolean} remember */
export function keepToken(value, remember) {
  forgetToken();
  (remember ? localStorage : sessionStorage).setItem(key, value);
}

export function forgetToken() {
  sessionStorage.removeItem(key);
  localStorage.removeItem(key);
}
