function initials(name) {
  throw new Error("not implemented");
}

module.exports = { initials };
