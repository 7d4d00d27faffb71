import NearbyPlatform
import NearbyWire

/// One item of an incoming offer. An item is the unit that is delivered exactly once, and that succeeds or
/// fails independently of the offer's other items.
package struct OfferedItem: Sendable {
  package let id: ResourceID
  /// The value by which the sender tells versions of this item apart, which is its `Resource.version`. The
  /// receiver cannot check it.
  package let fingerprint: UInt128
  /// The indices of the item's entries in the offer's manifest.
  package let entries: Range<Int>
  /// A digest of the fingerprint, the kind of offer and the item's entries. The sender can choose any
  /// fingerprint, so the receiver includes the entries: consent to one list of files must not apply to
  /// another.
  let version: [UInt8]
  /// The byte range that the item occupies in the offer's content.
  let content: Range<Int64>
  private let manifest: Manifest
  private let isOpenEnded: Bool

  init(_ identity: ItemIdentity, kind: OfferHeader.Kind, entries: Range<Int>, of manifest: Manifest) {
    id = ResourceID(value: identity.id)
    fingerprint = identity.fingerprint
    self.entries = entries
    self.manifest = manifest
    // Marks are excluded, because a file that was just written has no mark, but has one a moment later.
    let seed: [UInt8] = identity.fingerprint.bigEndianBytes + [kind.rawValue]
    version = manifest.pages(of: entries, withMarks: false).reduce(seed) { digest, page in
      sha256(digest + page)
    }
    content = manifest.content(of: entries)
    isOpenEnded = kind.isOpenEnded
  }

  /// The item's ID followed by its `version`, which together identify this version of this item. It does not
  /// depend on the other items of the offer.
  package var versionedID: [UInt8] { id.bytes + version }
  /// A label for people, with control characters escaped.
  package var name: String { manifest.label(of: entries) }
  /// The item's size in bytes, or nil for a stream or a text.
  package var totalBytes: Int64? { isOpenEnded ? nil : Int64(content.count) }
}
