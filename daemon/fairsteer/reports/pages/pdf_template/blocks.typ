// One function for each type of block, given the block and the width of the text.
#import "style.typ": *
#import "table.typ": data-table

#let paragraph(it, width) = {
  let body = wrapped(it.text, width: width * 0.8)
  if it.style == "lead" { par(text(size: 1.17em, weight: "bold", body)) }
  else if it.style == "note" { par(text(size: 0.88em, fill: muted, body)) }
  else if it.style == "warning" {
    block(width: 100%, inset: (x: 8pt, y: 6pt), fill: alert-band, stroke: (left: 2pt + alert), body)
  } else if it.style == "advice" {
    block(above: 0.6em, below: 1.2em, inset: (left: 8pt, y: 1pt), stroke: (left: 2pt + accent), strong(body))
  } else { par(body) }
}

#let facts(it, width) = {
  let room = width / it.items.len() - 20pt
  block(breakable: false, grid(
    columns: (1fr,) * it.items.len(),
    column-gutter: 6pt,
    inset: (x: 8pt, y: 6pt),
    fill: band,
    ..it.items.map(((figure, label)) => {
      set par(leading: 0.3em, spacing: 0.3em)
      par(text(size: 1.4em, weight: "bold", figure))
      par(text(size: 0.85em, fill: muted, wrapped(label, width: room)))
    }),
  ))
}

#let legend(it, width) = block(sticky: true, below: 0.6em, {
  set text(size: 0.88em)
  it.items.map(((mark, label)) => box(grid(
    columns: 2, column-gutter: 4pt, align: horizon, drawing(mark), wrapped(label, width: width / 2),
  ))).join(h(12pt, weak: true))
})

#let figures(it, width) = {
  let gap = 10pt
  let room = (width - gap * (it.across - 1)) / it.across
  for row in it.items.chunks(it.across) {
    let titles = row.map(((title, _)) => text(size: 0.92em, weight: "bold", wrapped(title, width: room)))
    set par(leading: 0.3em)
    block(breakable: false, above: 1.1em, grid(
      columns: (room,) * row.len(),
      column-gutter: gap,
      row-gutter: 3pt,
      align: bottom,
      ..if row.any(((title, _)) => title != "") { titles },
      ..row.map(((_, picture)) => drawing(picture, width: room)),
    ))
  }
}

#let meanings(it, width) = {
  let term-width = 105pt
  block(breakable: it.items.flatten().join().len() > 2500, grid(
    columns: (term-width, 1fr),
    column-gutter: 10pt,
    row-gutter: 0.75em,
    ..it.items.map(((term, meaning)) => (
      text(weight: "bold", wrapped(term, width: term-width)),
      grid.cell(breakable: meaning.len() > 1000, wrapped(meaning, width: width - term-width - 10pt)),
    )).flatten(),
  ))
}

#let code(it, width) = {
  let lines = it.text.trim("\n").split("\n")
  let fills = if it.diff { ("+": pale, "-": alert-band) } else { (:) }
  block(width: 100%, fill: band, inset: (y: 4pt), breakable: it.text.len() > 1200, mono(grid(
    columns: 1fr,
    inset: (x: 7pt, y: 1.6pt),
    fill: (_, y) => if not ("--- ", "+++ ").any(mark => lines.at(y).starts-with(mark)) {
      fills.at(lines.at(y).first(default: ""), default: none)
    },
    ..lines.map(line => wrapped(if line == "" { " " } else { line }, width: width - 14pt)),
  )))
}

#let kinds = (
  Heading: (it, width) => heading(level: 2, bookmarked: false, wrapped(it.text, width: width)),
  Paragraph: paragraph,
  Bullets: (it, width) => list(..it.items.map(wrapped.with(width: width - 15pt))),
  Facts: facts,
  Legend: legend,
  Figures: figures,
  Table: data-table,
  Terms: meanings,
  Code: code,
)

// Two tables in a row that need half the width stand side by side.
#let paired(items) = {
  let half(it) = it.at("half", default: false)
  let found = ()
  for it in items {
    found.push(if half(it) and found != () and half(found.last()) { (type: "Pair", items: (found.pop(), it)) } else { it })
  }
  found
}

// Words that introduce a table, a drawing or advice stay on its page.
#let blocks(items, width) = for (at, it) in items.enumerate() {
  if it.at("items", default: none) == () { continue }
  if it.type == "Pair" {
    let room = (width - 20pt) / 2
    grid(columns: (room, room), column-gutter: 20pt, ..it.items.map(one => data-table(one, room)))
    continue
  }
  let body = kinds.at(it.type)(it, width)
  let next = items.at(at + 1, default: (type: none))
  let follows = next.type in ("Table", "Pair", "Legend", "Figures", "Code") or next.at("style", default: "") == "advice"
  let leads = follows and it.type == "Paragraph" and it.text.len() < 1000
  if leads { block(sticky: true, body) } else { body }
}
