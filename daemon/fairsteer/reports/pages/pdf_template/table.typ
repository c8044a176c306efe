// Tables. Figures get the width that they need, and text shares what is left.
#import "style.typ": *

#let pad-x = 4pt
#let (least-text, fair-text) = (105pt, 175pt)
#let anchors = data.document.sections.map(section => section.anchor)
#let head = text.with(size: 0.92em, fill: muted)
#let indent(it) = it.indent * 9pt

#let styled(it, body) = {
  if it.style == "strong" { body = text(weight: "bold", body) }
  if it.style == "muted" { body = text(fill: muted, body) }
  if it.style == "code" { body = mono(body) }
  if it.link in anchors { body = link(label(it.link), body) }
  body
}

// The outer columns are flush with the page's text, and words keep their distance from figures before them.
#let padding(columns, at) = {
  let (left, right) = if at == 0 { (0, 1) } else if columns.at(at).kind == "text" { (4, 0) } else { (2, 0) }
  (left: left * pad-x, right: right * pad-x)
}

#let widest(widths) = calc.max(0pt, ..widths)

// Measuring every cell is slow, so only the longest are.
#let cells-width(cells) = {
  let (texts, drawings) = ("Text", "Drawing").map(type => cells.filter(cell => cell.type == type))
  let longest = texts.sorted(key: cell => -cell.text.len() - 2 * cell.indent - int(cell.style == "strong"))
  let measured = longest.slice(0, calc.min(6, longest.len()))
  widest((
    ..measured.map(cell => measure(styled(cell, cell.text)).width + indent(cell)),
    ..drawings.map(cell => cell.width * px),
  ))
}

// For each column, the least that it can do with and the most that it has a use for.
#let needs(it) = it.columns.enumerate().map(((at, column)) => {
  let cells = cells-width(it.rows.map(row => row.at(at)))
  let word = widest(column.title.split(" ").map(word => measure(head(word)).width))
  let least = if column.kind == "text" { calc.min(calc.max(cells, word), least-text) } else { calc.max(cells, word) }
  let span = it.columns.filter(other => other.group == column.group).len()
  let title = calc.max(measure(head(column.title)).width, measure(head(column.group)).width / span / 1.6)
  let fair = calc.max(least, calc.min(cells, fair-text))
  (least: least, fair: fair, title: calc.max(fair, title), whole: calc.max(fair, title, cells))
    .pairs().map(((key, width)) => (key, width + padding(it.columns, at).values().sum() + 0.5pt)).to-dict()
})

// What is spare goes to names of a usual length, then to titles, then to long text, and then a little to all.
// The last column of text gets the rest.
#let shared(columns, needs, width) = {
  let widths = needs.map(need => need.least)
  for goal in ("fair", "title", "whole") {
    let wants = needs.zip(widths).map(((need, has)) => need.at(goal) - has)
    let part = calc.clamp((width - widths.sum()) / calc.max(wants.sum(), 0.01pt), 0, 1)
    widths = widths.zip(wants).map(((has, want)) => has + part * want)
  }
  let spare = width - widths.sum()
  let each = calc.min(spare / widths.len(), 22pt)
  let widths = widths.map(has => has + each)
  let last-text = columns.rev().position(column => column.kind == "text")
  widths.at(if last-text == none { 0 } else { -1 - last-text }) += spare - each * widths.len()
  widths
}

#let side(column) = (number: right, text: left, drawing: center).at(column.kind)

#let header(columns, rows) = {
  let groups = ()
  for column in columns {
    if groups != () and groups.last().title == column.group { groups.last().span += 1 } else {
      groups.push((title: column.group, span: 1))
    }
  }
  let over = groups.map(group => table.cell(
    colspan: group.span,
    align: right + bottom,
    inset: (left: 2 * pad-x, right: 0pt, y: 0pt),
    if group.title != "" {
      block(width: 100%, inset: (y: 2pt), stroke: (bottom: 0.5pt + rule), head(fill: ink, weight: "bold", group.title))
    },
  ))
  table.header(
    ..if columns.any(column => column.group != "") { over },
    ..columns.map(column => table.cell(align: side(column) + bottom, inset: (y: 2pt), head(column.title))),
    ..rows.flatten().map(table.cell.with(inset: (y: 0pt))),
    table.hline(stroke: 0.6pt + muted),
  )
}

#let cell(it, column, width, factor) = {
  if it.type == "Drawing" { return drawing(it, width: width, factor: factor) }
  if column.kind != "text" { return styled(it, it.text) }
  let body = styled(it, wrapped(it.text, width: width - indent(it)))
  if it.indent > 0 { body = pad(left: indent(it), body) }
  // A row that is kept whole but is taller than a page would lose its end.
  if it.text.len() > width / 1pt * 5 { table.cell(breakable: true, align: top, body) } else { body }
}

#let data-table(it, width) = {
  set text(size: if it.dense { 0.93em } else { 1em }, number-width: "tabular")
  set par(leading: 0.35em)
  set table.cell(breakable: false)
  context {
    let needs = needs(it)
    let factor = calc.min(1, width / needs.map(need => need.least).sum())
    let widths = shared(it.columns, needs, width / factor).map(each => each * factor)
    set text(size: factor * 1em)
    let pads = range(widths.len()).map(at => padding(it.columns, at).values().map(pad => pad * factor))
    let rooms = widths.zip(pads).map(((width, sides)) => width - sides.sum())
    let rows = it.rows.map(row => row.zip(it.columns, rooms).map(((one, column, room)) => {
      cell(one, column, room, factor)
    }))
    let heads = 1 + int(it.columns.any(column => column.group != "")) + it.head_rows
    // A short table is not split. Drawings touch from row to row, so that their grid lines join.
    block(breakable: rows.len() > 12 or it.rows.flatten().any(cell => cell.at("text", default: "").len() > 150), table(
      columns: widths,
      align: it.columns.map(column => side(column) + horizon),
      inset: it.columns.zip(pads).map(((column, (left, right))) => (
        left: left, right: right, y: if column.kind == "drawing" { 0pt } else if it.dense { 2.8pt } else { 3.2pt },
      )),
      stroke: (_, y) => if y >= heads { (bottom: 0.5pt + rule) },
      header(it.columns, rows.slice(0, it.head_rows)),
      ..rows.slice(it.head_rows).flatten(),
    ))
  }
}
