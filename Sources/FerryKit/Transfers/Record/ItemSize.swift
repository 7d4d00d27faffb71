/// The size of an item, which determines its size class in the queue and the totals that users see.
struct ItemSize: Sendable {
  /// The total size of the content. It is nil for a stream, and until the source has been scanned.
  var bytes: Int64?
  var entries: Int = 1
  /// The number of entries that are not folders. It is not stored, so it is nil in a restored record.
  var files: Int?
}
