// Measures the ink of single letters. Those that no font has all come out as the same empty box.
#let data = json(bytes(sys.inputs.data))
#set text(font: data.families, fallback: false, size: 1000pt, top-edge: "bounds", bottom-edge: "bounds")
#context [#metadata(data.letters.map(letter => measure(letter).values().map(side => side.pt()))) <sizes>]
