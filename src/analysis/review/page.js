"use strict";

const FIGURES = { p: "♟", n: "♞", b: "♝", r: "♜", q: "♛", k: "♚" };

function appendShape(parent, name, attributes, text = "") {
  const shape = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) shape.setAttribute(key, value);
  shape.textContent = text;
  return parent.appendChild(shape);
}

function drawBoard(board, { fen, move = "", better }, isFlipped) {
  const locateSquare = (name) => {
    const [file, rank] = [name.charCodeAt(0) - 97, Number(name[1]) - 1];
    return isFlipped ? [7 - file, rank] : [file, 7 - rank];
  };
  board.replaceChildren();
  board.setAttribute("aria-label", fen);
  const svg = appendShape(board, "svg", { viewBox: "0 0 8 8" });
  const pieces = fen.split(" ")[0].replace(/\d/g, (count) => " ".repeat(count)).replaceAll("/", "");
  [...pieces].forEach((piece, index) => {
    const name = "abcdefgh"[index % 8] + (8 - (index >> 3));
    const [x, y] = locateSquare(name);
    const colors = move.includes(name) ? ["#e8e08a", "#c9b85e"] : ["#efe2c8", "#c4a47e"];
    appendShape(svg, "rect", { x, y, width: 1, height: 1, fill: colors[(x + y) % 2] });
    if (x === 0) appendShape(svg, "text", { x: 0.1, y: y + 0.22, class: "coordinate" }, name[1]);
    if (y === 7) appendShape(svg, "text", { x: x + 0.9, y: 7.94, class: "coordinate" }, name[0]);
    if (piece !== " ") {
      // The variation selector prevents the pawn's emoji presentation.
      const figure = `${FIGURES[piece.toLowerCase()]}\ufe0e`;
      appendShape(svg, "text", { x: x + 0.5, y: y + 0.78, class: piece < "a" ? "white" : "" }, figure);
    }
  });
  if (better) {
    const [x1, y1, x2, y2] = [better, better.slice(2)].flatMap(locateSquare).map((value) => value + 0.5);
    appendShape(svg, "line", { x1, y1, x2, y2 });
    appendShape(svg, "circle", { cx: x2, cy: y2, r: 0.18, fill: "#15781b" });
  }
}

/** Connects the controls of one game, and returns a function that moves by a number of plies. */
function initializeGame(article) {
  const find = (selector) => article.querySelector(selector);
  const moves = [...article.querySelectorAll(".moves button")];
  let currentPly = 0;
  const showPly = (ply) => {
    moves[currentPly].removeAttribute("aria-current");
    currentPly = Math.max(0, Math.min(ply, moves.length - 1));
    const { dataset, textContent } = moves[currentPly];
    moves[currentPly].setAttribute("aria-current", "step");
    drawBoard(find(".board"), dataset, article.dataset.orientation === "black");
    find(".score").textContent = `${textContent} (${dataset.score})`;
    find(".note").textContent = dataset.note;
    find(".cursor").setAttribute("d", `M${currentPly} 0V100`);
  };
  article.addEventListener("click", ({ target, clientX }) => {
    if (target.dataset.step) showPly(currentPly + Number(target.dataset.step));
    if (target.dataset.ply) {
      showPly(Number(target.dataset.ply));
      find(".board").scrollIntoView({ block: "nearest" });
    }
    if (target.closest(".graph")) {
      const { left, width } = find(".graph").getBoundingClientRect();
      showPly(Math.round(((clientX - left) / width) * (moves.length - 1)));
    }
  });
  showPly(0);
  return (plyCount) => showPly(currentPly + plyCount);
}

let stepActiveGame;
for (const article of document.querySelectorAll("article")) {
  const stepGame = initializeGame(article);
  stepActiveGame ??= stepGame;
  for (const type of ["pointerdown", "focusin"]) article.addEventListener(type, () => (stepActiveGame = stepGame));
}
document.addEventListener("keydown", ({ key, altKey }) => {
  const plyCount = { ArrowLeft: -1, ArrowRight: 1 }[key];
  if (plyCount && !altKey) stepActiveGame?.(plyCount);
});
