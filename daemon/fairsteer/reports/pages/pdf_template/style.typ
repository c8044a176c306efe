// The data, and what every block shares.
#let data = json(bytes(sys.inputs.data))
#let px = 0.75pt
#let page-width = data.width * px

#let (ink, muted, rule, accent, pale) = data.colours.pairs().map(((name, hex)) => (name, rgb(hex))).to-dict()
#let band = rgb("#f3f6f9")
#let alert = rgb("#8a5300")
#let alert-band = rgb("#fdf3dc")

// Faces differ in width. These sizes give them about the same number of letters to a line.
#let size = ("Libertinus Serif": 10.2pt, "DejaVu Sans": 8.3pt).at(data.families.first(), default: 9pt)
#let mono = text.with(font: ("DejaVu Sans Mono", ..data.families), size: 7.8pt)

// Breaks a word between any two letters, but only if it is wider than a whole line.
#let wrapped(words, width: page-width, size: size) = {
  // No letter is much wider than the type is high.
  let long = regex("\\S{" + str(calc.max(2, int(width / size / 1.2))) + ",}")
  if not words.contains(long) { return words }
  context words.split(" ").map(word => {
    if word.contains(long) and measure(word).width > width + 0.01pt {
      // An invisible space would be copied with the text, but it alone leaves Arabic letters joined.
      word.clusters().join(if word.contains(regex("\\p{Arabic}")) { sym.zws } else { h(0.001pt) })
    } else { word }
  }).join(" ")
}

#let drawing(it, width: page-width, factor: 1) = image(
  bytes(it.svg),
  format: "svg",
  width: calc.min(it.width * px * factor, width),
  alt: if it.alt != "" { it.alt },
)
