package io.github.inventoryd;

import com.google.protobuf.Descriptors.FieldDescriptor;
import com.google.protobuf.Message;

/** Reaches the fields that a request may or may not have, by their names in the proto. */
final class Fields {
  private Fields() {}

  /** Returns the field's value, or null if the message has no such field or it is not set. */
  static Object get(Message message, String name) {
    FieldDescriptor field = message.getDescriptorForType().findFieldByName(name);
    return field != null && message.hasField(field) ? message.getField(field) : null;
  }

  static void clear(Message.Builder message, String name) {
    FieldDescriptor field = message.getDescriptorForType().findFieldByName(name);
    if (field != null) {
      message.clearField(field);
    }
  }
}
