mod detector;
mod rules;
