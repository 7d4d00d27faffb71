import CFerryAdwaita

/// A view that shows one element of a list. `Rows` creates it, and calls `show` at first and whenever the
/// element changes or moves.
@MainActor protocol Row: AnyObject {
  associatedtype Item: Identifiable, Equatable

  var widget: Widget { get }
  func show(_ item: Item)
}

/// Keeps the children of a GTK list box or flow box in step with an array of items. The windows use it for
/// every list. An item keeps its widget for as long as its ID is listed, so an update in place does not take
/// away the keyboard focus.
@MainActor final class Rows<View: Row> {
  enum Container { case list, flow }

  private let box: Widget
  private let container: Container
  private let make: (View.Item) -> View
  private var shown: [(item: View.Item, view: View)] = []

  init(in box: Widget, as container: Container = .list, make: @escaping (View.Item) -> View) {
    self.box = box
    self.container = container
    self.make = make
  }

  /// Updates the box to show `items` in order, ignoring any repeated ID. An empty box is hidden.
  func show(_ items: [View.Item]) {
    var wanted: Set<View.Item.ID> = []
    let items: [View.Item] = items.filter { wanted.insert($0.id).inserted }
    for index in shown.indices.reversed() where !wanted.contains(shown[index].item.id) { remove(at: index) }
    for (index, item) in items.enumerated() {
      if index == shown.count || shown[index].item.id != item.id {
        let oldIndex: Int? = shown[index...].firstIndex { $0.item.id == item.id }
        let view: View = if let oldIndex { remove(at: oldIndex) } else { make(item) }
        view.show(item)
        shown.insert((item, view), at: index)
        switch container {
        case .list: gtk_list_box_insert(box.pointer(), view.widget.pointer(), Int32(index))
        case .flow: gtk_flow_box_insert(box.pointer(), view.widget.pointer(), Int32(index))
        }
      } else if shown[index].item != item {
        shown[index].item = item
        shown[index].view.show(item)
      }
    }
    box.show(if: !items.isEmpty)
  }

  @discardableResult
  private func remove(at index: Int) -> View {
    let view: View = shown.remove(at: index).view
    switch container {
    case .list: gtk_list_box_remove(box.pointer(), view.widget.pointer())
    case .flow: gtk_flow_box_remove(box.pointer(), view.widget.pointer())
    }
    return view
  }
}
