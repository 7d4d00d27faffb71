/// The body of a receipt. It means that the item is on the receiver's disk, except for the entries that it
/// lists as skipped.
///
/// The lists together never exceed `ResourceLimits.receiptBytes`, so that a report fits in one record.
package struct DeliveryReport: Equatable, Sendable {
  /// One entry that the receiver skipped or renamed.
  package struct Note: Equatable, Sendable {
    package let path: [UInt8]
    /// The reason that the entry was skipped, or the name that it was given.
    package let detail: [UInt8]
  }

  /// A folder into which an update moved the entries that it replaced, and the number of those entries.
  package struct Displacement: Equatable, Sendable {
    /// The folder's path, relative to the inbox.
    package let place: [UInt8]
    package let count: Int

    package init(place: [UInt8], count: Int) {
      self.place = place
      self.count = count
    }

    /// Adds up the counts for each place. If there are more than three places, they are merged under their
    /// top-level folder, `Replaced`.
    package static func summary(of all: [Displacement]) -> [Displacement] {
      let mostPlaces: Int = 3
      let isBrief: Bool = Set(all.map(\.place)).count <= mostPlaces
      return Dictionary(grouping: all) {
        isBrief ? $0.place : Array($0.place.prefix { $0 != UInt8(ascii: "/") })
      }
      .map { place, parts in Displacement(place: place, count: parts.reduce(0) { $0 + $1.count }) }
      .sorted { $0.place.lexicographicallyPrecedes($1.place) }
    }
  }

  /// The places to which replaced entries were moved. A `receipt` message carries them at its end, and an
  /// `ItemVerdict`, the short result for one of several items, omits them.
  package private(set) var displaced: [Displacement] = []
  /// The number of files that the receiver already had.
  package var identicalCount: Int = 0
  /// The number of skipped entries. It may exceed `skipped.count`, since the lists are limited in size.
  package private(set) var skippedCount: Int = 0
  package private(set) var skipped: [Note] = []
  package private(set) var renamed: [Note] = []
  private(set) var listedBytes: Int = 0

  package init() {}

  /// A copy with only the skipped entries, for an untrusted sender. The other fields would reveal what the
  /// inbox contains.
  package var withoutInboxContents: DeliveryReport {
    var report = DeliveryReport()
    for note in skipped {
      report.noteSkipped(note.path, reason: String(decoding: note.detail, as: UTF8.self))
    }
    report.skippedCount = skippedCount
    return report
  }

  package mutating func noteSkipped(_ path: [UInt8], reason: String) {
    skippedCount += 1
    if let note = makeNote(path, Array(reason.utf8)) { skipped.append(note) }
  }

  package mutating func noteRenamed(_ path: [UInt8], to name: [UInt8]) {
    if let note = makeNote(path, name) { renamed.append(note) }
  }

  package mutating func noteDisplaced(_ count: Int, to place: [UInt8]) {
    if makeNote(place, []) != nil { displaced.append(Displacement(place: place, count: count)) }
  }

  /// Reads the displacements at the end of a receipt. Bytes that do not parse are ignored, since later
  /// versions may add fields.
  mutating func readDisplaced(from reader: inout ByteReader) {
    while let place = try? reader.blob(atMost: ResourceLimits.reasonBytes), !place.isEmpty,
      let count: Int = try? reader.number(atMost: Int.max)
    {
      noteDisplaced(count, to: place)
    }
  }

  func writeDisplaced(to writer: inout ByteWriter) {
    for displacement in displaced {
      writer.blob(displacement.place)
      writer.number(displacement.count)
    }
  }

  init(from reader: inout ByteReader) throws(WireError) {
    identicalCount = try reader.number(atMost: ResourceLimits.entries)
    skippedCount = try reader.number(atMost: ResourceLimits.entries)
    skipped = try readNotes(from: &reader, atMost: skippedCount)
    renamed = try readNotes(from: &reader, atMost: ResourceLimits.entries)
  }

  func write(to writer: inout ByteWriter) {
    writer.number(min(identicalCount, ResourceLimits.entries))
    writer.number(min(skippedCount, ResourceLimits.entries))
    for notes in [skipped, renamed] {
      writer.number(notes.count)
      for note in notes {
        writer.blob(note.path)
        writer.blob(note.detail)
      }
    }
  }

  /// Returns a note and counts it against `ResourceLimits.receiptBytes`, or returns nil if it does not fit.
  private mutating func makeNote(_ path: [UInt8], _ detail: [UInt8]) -> Note? {
    let lengthFields: Int = 6
    let size: Int = path.count + detail.count + lengthFields
    guard listedBytes + size <= ResourceLimits.receiptBytes else { return nil }
    listedBytes += size
    return Note(path: path, detail: detail)
  }

  private mutating func readNotes(from reader: inout ByteReader, atMost limit: Int) throws(WireError)
    -> [Note]
  {
    var notes: [Note] = []
    for _ in 0..<(try reader.number(atMost: limit)) {
      let path: [UInt8] = try reader.blob(atMost: ResourceLimits.receiptBytes)
      guard let note = makeNote(path, try reader.blob(atMost: ResourceLimits.reasonBytes)) else {
        throw WireError("a receipt is too long")
      }
      notes.append(note)
    }
    return notes
  }
}
