// The report's pages. All text comes in as data, and is never evaluated.
#import "style.typ": *
#import "blocks.typ": blocks, paired

#let doc = data.document
#let margin = (x: (210mm - page-width) / 2, top: 15mm, bottom: 19mm)
#let page-height = 297mm - margin.top - margin.bottom

#set document(title: doc.footer, description: doc.subtitle)
// Fixed edges keep lines evenly spaced where scripts mix. Without ligatures, a search finds every word.
#set text(
  font: data.families, size: size, fill: ink, lang: "en", hyphenate: false, ligatures: false, overhang: false,
  fallback: false, top-edge: 0.8em, bottom-edge: -0.2em,
)
#set par(leading: 0.42em, spacing: 0.85em)
#set list(indent: 1pt, body-indent: 6pt, spacing: 0.6em, marker: text(fill: muted, sym.bullet))
#set page(paper: "a4", margin: margin, footer-descent: 35%, footer: {
  set text(size: 0.8em, fill: muted)
  let letters = doc.footer.clusters()
  grid(
    columns: (1fr, auto),
    column-gutter: 18pt,
    wrapped(if letters.len() > 200 { letters.slice(0, 200).join() + "…" } else { doc.footer }),
    context [Page #counter(page).display() of #counter(page).final().first()],
  )
})
#show heading.where(level: 1): set text(size: 1.35 * size)
#let ruled(body, weight) = block(
  width: 100%, above: 2 * size, below: size, sticky: true, inset: (bottom: 5pt), stroke: (bottom: weight + ink), body,
)
#show heading.where(level: 2): set text(size: 1.05 * size)
#show heading.where(level: 2): set block(above: 1.3em, below: 0.5em)

#let section(it, width) = {
  let titled(title, size) = [
    #heading(outlined: it.listed, bookmarked: true, wrapped(title, width: width, size: size))#label(it.anchor)
  ]
  if it.title == "" {
    show heading: set text(size: 1.9 * size)
    show heading: set par(leading: 0.2em)
    show heading: set block(below: 0.25em)
    ruled(titled(doc.title, 1.9 * size) + text(fill: muted, wrapped(doc.subtitle, width: width)), 1.5pt)
  } else {
    ruled(titled(it.title, 1.35 * size), 0.7pt)
  }
  blocks(paired(it.blocks), width)
}

// The first section stands alone, so it is set a little smaller if that keeps it to one page.
#let first-section(it) = context {
  let rows = it.blocks.map(block => block.at("rows", default: ()).len()).sum(default: 0)
  let at(factor) = block(width: page-width / factor, section(it, page-width / factor))
  let factor = if rows < 40 { (1, 0.95, 0.9, 0.85).find(factor => measure(at(factor)).height * factor <= page-height) }
  if factor in (none, 1) { section(it, page-width) } else {
    scale(factor * 100%, origin: top + left, reflow: true, at(factor))
  }
}

#let contents(sections) = block(width: 100%, breakable: false, fill: band, inset: 10pt, {
  let entry(it) = link(label(it.anchor), context {
    it.title
    box(width: 1fr, inset: (x: 3pt), text(fill: muted, repeat(gap: 2pt)[.]))
    str(locate(label(it.anchor)).page())
  })
  block(below: 0.7em, text(weight: "bold")[Contents])
  let halves = sections.chunks(calc.ceil(sections.len() / 2))
  grid(columns: (1fr, 1fr), column-gutter: 24pt, ..halves.map(half => stack(spacing: 0.55em, ..half.map(entry))))
})

#let later = doc.sections.slice(1)
#let first-domain = later.position(it => not it.listed)
#let listed = later.enumerate().map(((at, it)) => {
  if it.listed { it } else if at == first-domain { (anchor: it.anchor, title: "A page for each domain") }
}).filter(it => it != none)
#for (at, it) in doc.sections.enumerate() {
  let has-contents = at == 1 and later.filter(it => it.listed).len() > 4
  if it.new_page or has-contents { pagebreak(weak: true) }
  if has-contents { contents(listed) }
  if at == 0 { first-section(it) } else { section(it, page-width) }
}
