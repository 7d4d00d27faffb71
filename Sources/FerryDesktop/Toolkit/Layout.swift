import CFerryAdwaita

/// The objects that GTK builds from one `.ui` file of the `Layout` folder. Each view creates its own
/// instance, and fetches widgets by their IDs. An ID that the file lacks is a programming error, and stops
/// the program.
@MainActor struct Layout {
  private let builder: Object

  init(_ file: [UInt8]) {
    builder = Object(taking: gtk_builder_new_from_string(String(decoding: file, as: UTF8.self), -1))
  }

  subscript(id: String) -> Object {
    guard let object = gtk_builder_get_object(builder.pointer(), id) else {
      preconditionFailure("no \(id) in the layout")
    }
    return Object(retaining: object)
  }
}
