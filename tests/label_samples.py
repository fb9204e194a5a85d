"""HTML labels, in the forms that Mermaid and draw.io give them."""

XHTML = 'xmlns="http://www.w3.org/1999/xhtml"'


def foreign(content, style=""):
    box = 'width="200" height="200" style="overflow:visible"'
    return f'<foreignObject {box}><div {XHTML} style="{style}">{content}</div></foreignObject>'


def mermaid(content, style="display:table-cell;white-space:nowrap;max-width:200px"):
    return foreign(f"<span>{content}</span>", f"{style};line-height:1.5;text-align:center")


def drawio(content, where="center", align="center", style=""):
    style += ";display:inline-block;font-size:20px;line-height:1.2;color:light-dark(#000,#fff)"
    words = f'<div style="{style}">{content}</div>'
    inner = f'<div style="font-size:0;text-align:{align}">{words}</div>'
    place = f"align-items:unsafe {where};justify-content:unsafe {where}"
    box = "width:60px;height:1px;padding-top:50px;margin-left:10px"
    return foreign(inner, f"display:flex;{place};{box}")


LABELS = [
    mermaid("<p style='margin:0'>one<br/>and two</p>"),
    mermaid("<p>a label that wraps</p>", "display:table;white-space:break-spaces;width:80px"),
    mermaid("plain", "display:inline-block;white-space:nowrap"),
    foreign(
        '<div style="display:table-cell;vertical-align:middle;text-align:center">in a cell</div>',
        "display:table;width:100%;height:100%",
    ),
    drawio("some well-known words"),
    drawio("overlongword a", "flex-end", "right"),
    drawio("no wrap here", "flex-start", "left", "white-space:nowrap;padding:3px"),
    drawio("a<br/><br/>b<div>c</div><div><br/></div> d "),
    drawio('<font style="font-size:30px">a</font>b<sub>c</sub><sup>d</sup>'),
    drawio("日本語日本語日本語"),
    drawio('<div style="max-height:30px;overflow:hidden">a</div>'),
    foreign('<p>a</p><p style="margin:30px auto 0;width:50px">b c d e f</p>'),
    foreign("<ul><li style='list-style:none'>a</li></ul><div dir='rtl'>אב c</div>"),
    foreign('a<span style="padding:0 5px;line-height:40px">b</span> <span>  c</span>'),
    foreign("abcdefghijk l", "width:45px;overflow-wrap:break-word;text-indent:10px"),
    foreign("a  b\nc", "white-space:pre-wrap;box-sizing:border-box;width:90px;padding:5%"),
]
